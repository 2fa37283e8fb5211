package aqeaudit.hook;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Properties;
import org.apache.spark.SparkConf;

/** Sees each application start, whatever its settings, and gives it the engine and our listener. */
public final class Hook {
    static final File FOLDER = new File(System.getProperty("aqe.audit.folder"));
    static final String RECORD = "spark.aqeAudit.record";
    private static final String LISTENERS = "spark.extraListeners";
    private static final String LISTENER = "aqeaudit.hook.Listener";
    private static final ObjectMapper JSON = new ObjectMapper();

    public static SparkConf starting(SparkConf given) throws IOException {
        SparkConf conf = (SparkConf) given.clone();
        String master = conf.get("spark.master", "local");
        // spark-submit has applied these already, unless it was given a properties file.
        addMissing(conf, master.matches("local(\\[.*)?") ? "one-jvm" : "executors");
        if (master.startsWith("local")) addMissing(conf, "loopback");
        String listeners = conf.get(LISTENERS, "");
        if (!listeners.contains(LISTENER)) {
            conf.set(LISTENERS, listeners.trim().isEmpty() ? LISTENER : listeners + "," + LISTENER);
        }
        File record = File.createTempFile("application", "", new File(FOLDER, "applications"));
        write(record, new Object[] {"Starting", conf.get("spark.app.name", "")});
        return conf.set(RECORD, record.getPath());
    }

    /** One line of JSON. records.py has the shapes. */
    static void write(File record, Object[] fields) throws IOException {
        OutputStream file = new FileOutputStream(record, true);
        try {
            file.write((JSON.writeValueAsString(fields) + "\n").getBytes("UTF-8"));
        } finally {
            file.close();
        }
    }

    static Properties read(String name) throws IOException {
        Properties properties = new Properties();
        InputStream file = new FileInputStream(new File(FOLDER, name + ".properties"));
        try {
            properties.load(file);
        } finally {
            file.close();
        }
        return properties;
    }

    private static void addMissing(SparkConf conf, String name) throws IOException {
        Properties settings = read(name);
        for (Object key : settings.stringPropertyNames()) {
            conf.setIfMissing((String) key, settings.getProperty((String) key));
        }
    }
}
