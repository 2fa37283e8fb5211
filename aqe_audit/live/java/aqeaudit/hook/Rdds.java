package aqeaudit.hook;

import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SQLExecution;
import scala.Option;
import scala.runtime.AbstractFunction0;

/** PySpark's `df.rdd` runs a DataFrame's stages outside any SQL execution, where no listener sees them. */
public final class Rdds {
    /**
     * Make the DataFrame's RDD inside an execution, as Spark 4 does for Scala. The DataFrame keeps
     * that RDD, so nothing runs twice. The execution has no name, so the job's listeners get no call.
     */
    public static void make(Object dataset) throws Exception {
        final QueryExecution execution = (QueryExecution) Trees.call(dataset, "queryExecution");
        if (execution.analyzed().isStreaming() || isObserved(execution.analyzed())) return;
        SQLExecution.withNewExecutionId(execution, Option.apply(null), new AbstractFunction0() {
            public Object apply() {
                return execution.toRdd();
            }
        });
    }

    /** The end of an execution would complete the job's Observation before its rows are read. */
    private static boolean isObserved(TreeNode plan) {
        if (plan.nodeName().equals("CollectMetrics")) return true;
        for (Object child : Trees.list(plan.children())) {
            if (isObserved((TreeNode) child)) return true;
        }
        return false;
    }
}
