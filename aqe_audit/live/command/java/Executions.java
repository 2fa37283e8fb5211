package aqeaudit.hook;

import java.util.LinkedList;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionEnd;
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart;
import scala.Option;
import scala.collection.Iterator;

/** What an event log lacks: a dbt model's name, and on Spark 3 the engine's reasons. */
final class Executions {
    // dbt puts this into a comment of each statement. An event log does not hold the SQL text.
    private static final Pattern DBT_NODE = Pattern.compile("\"node_id\": *\"([^\"]+)\"");
    private static final int NODES_SEARCHED = 20;

    /** `explainProvider` is null where Spark calls it itself. */
    static Object[] describe(Object event, String explainProvider) {
        if (event instanceof SparkListenerSQLExecutionStart) {
            SparkListenerSQLExecutionStart start = (SparkListenerSQLExecutionStart) event;
            Option root = start.rootExecutionId();
            return new Object[] {
                "Execution",
                Long.valueOf(start.executionId()),
                root.isDefined() ? root.get() : null,
                Long.valueOf(start.time()),
            };
        }
        if (!(event instanceof SparkListenerSQLExecutionEnd)) return null;
        SparkListenerSQLExecutionEnd end = (SparkListenerSQLExecutionEnd) event;
        if (end.qe() == null) return null;
        String node = dbtNode(end.qe());
        boolean explains = explainProvider != null && end.executionFailure().isEmpty();
        String reasons = explains ? reasons(end.qe(), explainProvider) : null;
        return new Object[] {"Details", Long.valueOf(end.executionId()), node, reasons};
    }

    /** As Spark 4 prints them beneath a plan. */
    private static String reasons(QueryExecution execution, String explainProvider) {
        try {
            Class type = Class.forName(explainProvider);
            Object provider = type.getConstructor(new Class[0]).newInstance(new Object[0]);
            Object title = type.getMethod("title", new Class[0]).invoke(provider, new Object[0]);
            Object text = type.getMethod("generateExtendedInfo", new Class[] {SparkPlan.class})
                .invoke(provider, new Object[] {execution.executedPlan()});
            return "== Extended Information (" + title + ") ==\n" + text;
        } catch (Throwable error) {
            // The query is audited without them.
            return null;
        }
    }

    /** From the top down, because a view further down has the text of the model that made it. */
    private static String dbtNode(QueryExecution execution) {
        LinkedList pending = new LinkedList();
        pending.add(execution.logical());
        for (int seen = 0; seen < NODES_SEARCHED && !pending.isEmpty(); seen++) {
            TreeNode plan = (TreeNode) pending.removeFirst();
            Option sql = plan.origin().sqlText();
            if (sql.isDefined()) {
                Matcher node = DBT_NODE.matcher((String) sql.get());
                return node.find() ? node.group(1) : null;
            }
            addAll(pending, plan.children());
            addAll(pending, plan.innerChildren());
        }
        return null;
    }

    private static void addAll(LinkedList list, scala.collection.Iterable plans) {
        for (Iterator each = plans.iterator(); each.hasNext(); ) list.add(each.next());
    }
}
