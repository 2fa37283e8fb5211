package aqeaudit.hook;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import org.apache.spark.scheduler.EventLoggingListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.scheduler.SparkListenerEvent;
import scala.Option;

/** Writes an event log of our own, so that the application's own log settings stay as they are. */
public final class Listener extends EventLoggingListener {
    private final File record;
    private final String explainProvider;

    public Listener(SparkConf conf) throws IOException {
        super(
            conf.getAppId(),
            Option.empty(),
            new File(Hook.FOLDER, "events").toURI(),
            plainLog(conf),
            new Configuration());
        record = new File(conf.get(Hook.RECORD));
        start();
        Properties build = Hook.read("build");
        explainProvider = build.getProperty("explain-provider");
        String entryClass = build.getProperty("entry");
        URL engine = entryClass == null ? null : getClass().getClassLoader().getResource(entryClass);
        Hook.write(record, new Object[] {
            "Started",
            conf.getAppId(),
            engine == null ? null : engine.toString(),
            nativeError(build.getProperty("native-check")),
            System.getenv("AQE_AUDIT_TEST_TIMES"),
        });
    }

    public void onOtherEvent(SparkListenerEvent event) {
        super.onOtherEvent(event);
        // By name, because an application need not have Spark SQL on its class path.
        if (event.getClass().getName().contains(".SparkListenerSQLExecution")) {
            write(Executions.describe(event, explainProvider));
        }
    }

    public void onApplicationEnd(SparkListenerApplicationEnd event) {
        super.onApplicationEnd(event);
        write(new Object[] {"Ended"});
    }

    private void write(Object[] fields) {
        try {
            if (fields != null) Hook.write(record, fields);
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    private static SparkConf plainLog(SparkConf conf) {
        return ((SparkConf) conf.clone())
            .set("spark.eventLog.compress", "false")
            .set("spark.eventLog.rolling.enabled", "false")
            // The reader has to know the secrets to hide them in plans. Only the user can read the log.
            .set("spark.redaction.regex", "(?!)")
            .remove("spark.eventLog.excludedPatterns")
            .remove("spark.eventLog.includeTaskMetricsAccumulators");
    }

    private static String nativeError(String check) {
        if (check == null) return null;
        int dot = check.lastIndexOf('.');
        try {
            Object loaded = Class.forName(check.substring(0, dot))
                .getMethod(check.substring(dot + 1), new Class[0])
                .invoke(null, new Object[0]);
            return Boolean.TRUE.equals(loaded) ? null : "it does not support this processor or JDK";
        } catch (Throwable error) {
            return String.valueOf(error.getCause() == null ? error : error.getCause());
        }
    }
}
