import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskCommitDenied;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.TaskKilled;
import org.apache.spark.scheduler.AccumulableInfo;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.StageInfo;

/**
 * Notes stages in the shape of plan/capture.py's Stage. Spark's status store cannot tell as much:
 * it drops a stage's SQL metrics. Janino compiles this, so it has no generics.
 */
public class Stages extends SparkListener {
  private final Map stages = new TreeMap();
  private SparkContext context;
  private String group;

  /** A new listener for one job group, or with null for every SQL execution. */
  public Stages listen(SparkContext context, String group) {
    Stages listener = new Stages();
    listener.context = context;
    listener.group = group;
    context.addSparkListener(listener);
    return listener;
  }

  public void stop() {
    context.removeSparkListener(this);
  }

  /** Those noted so far, which are then forgotten. */
  public synchronized List take() {
    List taken = new ArrayList(stages.values());
    stages.clear();
    return taken;
  }

  public synchronized void onStageSubmitted(SparkListenerStageSubmitted event) {
    if (event.properties() == null || !isWanted(event.properties())) return;
    StageInfo info = event.stageInfo();
    Map stage = find(info.stageId());
    if (stage == null) {
      stage = new HashMap();
      stage.put("id", Integer.valueOf(info.stageId()));
      stage.put("tasks", Integer.valueOf(info.numTasks()));
      stage.put("metrics", new HashMap());
      stages.put(stage.get("id"), stage);
    }
    // Starting over after being cancelled is not a retry.
    if (!"running".equals(stage.get("status"))) add(stage, "attempts", 1L);
    stage.put("status", "running");
  }

  public synchronized void onTaskEnd(SparkListenerTaskEnd event) {
    Map stage = find(event.stageId());
    Object reason = event.reason();
    boolean stopped = reason instanceof TaskKilled || reason instanceof TaskCommitDenied;
    if (stage != null && reason instanceof TaskFailedReason && !stopped) {
      add(stage, "failed_tasks", 1L);
    }
  }

  public synchronized void onStageCompleted(SparkListenerStageCompleted event) {
    StageInfo info = event.stageInfo();
    Map stage = find(info.stageId());
    if (stage == null) return;
    if (info.failureReason().isEmpty()) {
      stage.put("status", "finished");
    } else if (stage.containsKey("failed_tasks")) {
      stage.put("status", "failed");
    }
    if (info.taskMetrics() != null) add(stage, "task_ms", info.taskMetrics().executorRunTime());
    scala.collection.Iterator each = ((scala.collection.Map) info.accumulables()).valuesIterator();
    while (each.hasNext()) {
      AccumulableInfo metric = (AccumulableInfo) each.next();
      Object value = metric.value().isDefined() ? metric.value().get() : null;
      // Only SQL metrics have metadata.
      if (value instanceof Long && metric.metadata().isDefined()) {
        ((Map) stage.get("metrics")).put(Long.valueOf(metric.id()), value);
      }
    }
  }

  private boolean isWanted(Properties properties) {
    if (group == null) return properties.getProperty("spark.sql.execution.id") != null;
    return group.equals(properties.getProperty("spark.jobGroup.id"));
  }

  private Map find(int id) {
    return (Map) stages.get(Integer.valueOf(id));
  }

  private static void add(Map stage, String key, long more) {
    Long known = (Long) stage.get(key);
    stage.put(key, Long.valueOf(known == null ? more : known.longValue() + more));
  }
}
