package aqeaudit.hook;

import java.util.HashMap;
import java.util.LinkedList;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.catalyst.trees.Origin;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SQLExecution;
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionEnd;
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart;
import org.apache.spark.sql.internal.SessionState;
import scala.Option;
import scala.runtime.AbstractFunction0;

/** Our own event: what Spark's lack about a SQL execution. sources/eventlog reads it as Details. */
public final class Executions {
    // dbt puts this into a comment of each statement. An event log does not hold the SQL text.
    private static final Pattern DBT_NODE = Pattern.compile("\"node_id\": *\"([^\"]+)\"");
    private static final Pattern SCRIPT = Pattern.compile("(?i)BEGIN\\b");
    private static final Pattern NEVER_LOGGED = Pattern.compile("spark\\.(driver|executor)");
    private static final int NODES_SEARCHED = 20;

    private Plans plans;
    private Kept kept;
    private final Tests tests = new Tests();
    private final Map starts = new HashMap();
    private final Map testsOf = new HashMap();
    private volatile QueryExecution asked;

    static Executions with(Map options) {
        Executions executions = new Executions();
        executions.plans = Plans.with(options);
        if (Boolean.TRUE.equals(options.get("keeps"))) {
            executions.kept = new Kept();
            executions.kept.keepsEachRound = Boolean.TRUE.equals(options.get("each_round"));
        }
        return executions;
    }

    public Kept kept() {
        return kept;
    }

    /** Finish a query's own plan as collect() would, while the rows stay in the JVM. */
    public static void run(final QueryExecution execution, Listener listener) {
        if (listener != null) listener.executions().asked = execution;
        SQLExecution.withNewExecutionId(execution, Option.apply("collect"), new AbstractFunction0() {
            public Object apply() {
                return Long.valueOf(execution.toRdd().count());
            }
        });
    }

    /** False for the end of one that had begun before we listened. */
    boolean hear(Object event) throws java.io.IOException {
        if (event instanceof SparkListenerSQLExecutionEnd) {
            SparkListenerSQLExecutionEnd end = (SparkListenerSQLExecutionEnd) event;
            // Early releases of Spark 3.5 post no start for a query that fails as it is planned.
            return starts.containsKey(Long.valueOf(end.executionId())) || end.executionFailure().isDefined();
        }
        SparkListenerSQLExecutionStart start = (SparkListenerSQLExecutionStart) event;
        starts.put(Long.valueOf(start.executionId()), start);
        testsOf.put(Long.valueOf(start.executionId()), tests.runningAt(start.time()));
        if (kept != null) kept.started(start);
        return true;
    }

    /** Null unless the event is the end of an execution. */
    Map detailsOf(Object event) {
        if (!(event instanceof SparkListenerSQLExecutionEnd)) return null;
        SparkListenerSQLExecutionEnd end = (SparkListenerSQLExecutionEnd) event;
        Long id = Long.valueOf(end.executionId());
        SparkListenerSQLExecutionStart start = (SparkListenerSQLExecutionStart) starts.remove(id);
        Object[] test = (Object[]) testsOf.remove(id);
        if (kept != null) kept.ended(id);
        QueryExecution execution = end.qe();
        if (execution == null) return null;
        Map details = Json.map(new Object[] {
            "Event", "AqeAuditExecution",
            "executionId", id,
            "asked", Boolean.valueOf(execution == asked),
            "test", test == null ? null : test[1],
            "test_source", test == null ? null : test[2],
        });
        try {
            addStatement(execution, details);
            // Asking for the plan of a query whose planning failed would plan it again.
            if (start == null || start.sparkPlanInfo().nodeName().isEmpty()) return details;
            Map settings = settingsAtStart(execution, start);
            details.put("settings", settings);
            plans.describe(execution, details);
            if (kept != null) kept.keep(start, execution, settings);
        } catch (Throwable error) {
            details.put("unreadable", "It could not be read: " + error);
        }
        return details;
    }

    /**
     * We hear of it late, and the program may have changed them since. Spark's event has those that
     * differed from the context's at the start, but with the secrets redacted.
     */
    private static Map settingsAtStart(QueryExecution execution, SparkListenerSQLExecutionStart start)
            throws Exception {
        Object session = Trees.call(execution, "sparkSession");
        SessionState state = (SessionState) Trees.call(session, "sessionState");
        SparkConf shared = (SparkConf) Trees.call(Trees.call(session, "sharedState"), "conf");
        Map settings = Json.fromPairs(Trees.list(state.conf().getAllConfs()).toArray());
        Map modified = Json.fromPairs(Trees.list(start.modifiedConfigs()).toArray());
        for (Object key : settings.keySet().toArray()) {
            if (modified.containsKey(key) || NEVER_LOGGED.matcher((String) key).lookingAt()) continue;
            if (shared.contains((String) key)) settings.put(key, shared.get((String) key));
            else settings.remove(key);
        }
        for (Object key : modified.keySet()) {
            if (!((String) modified.get(key)).endsWith("(redacted)")) settings.put(key, modified.get(key));
        }
        return settings;
    }

    /** From the top down, because a view further down has the text of the statement that made it. */
    private static void addStatement(QueryExecution execution, Map details) {
        LinkedList pending = new LinkedList();
        pending.add(execution.logical());
        for (int seen = 0; seen < NODES_SEARCHED && !pending.isEmpty(); seen++) {
            TreeNode plan = (TreeNode) pending.removeFirst();
            Origin origin = plan.origin();
            String sql = origin.sqlText().isDefined() ? (String) origin.sqlText().get() : null;
            if (sql != null && !details.containsKey("model")) {
                Matcher node = DBT_NODE.matcher(sql);
                details.put("model", node.find() ? node.group(1) : null);
            }
            // Spark puts nodes of its own, which have no place in the text, above a condition.
            if (sql != null && SCRIPT.matcher(sql).lookingAt() && origin.startPosition().isDefined()) {
                details.put("position", new Object[] {origin.line().get(), origin.startPosition().get()});
                return;
            }
            pending.addAll(Trees.list(plan.children()));
            pending.addAll(Trees.list(plan.innerChildren()));
        }
    }
}
