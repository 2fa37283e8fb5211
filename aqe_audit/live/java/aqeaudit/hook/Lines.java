package aqeaudit.hook;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.SubqueryAlias;
import org.apache.spark.sql.catalyst.plans.logical.View;
import org.apache.spark.sql.catalyst.trees.Origin;
import org.apache.spark.sql.catalyst.trees.TreeNode;

/**
 * Finds the user's `file:line` for each part of an analysed plan. Spark's parser gives a part of a
 * SQL statement its line within that. A DataFrame holds no Python line, so each is marked with one.
 */
public final class Lines {
    private static final String TAG = "aqe-audit.line=";
    private static final Pattern DEFINITION = Pattern.compile(
        "(?i)(CREATE|CACHE)\\s[\\w\\s]*?\\b(?:TABLE|VIEW)\\s+(?:IF\\s+NOT\\s+EXISTS\\s+)?"
        + "(?:[^\\s.(]+\\.)*`?([^\\s.(`]+)");
    private static final Pattern COPIES_AN_INPUT = Pattern.compile("join|union|except|intersect");

    // By identity. A tag would do too, but Spark treats a node with tags differently.
    private static final Map MARKS = new com.google.common.collect.MapMaker().weakKeys().makeMap();
    private static final Map CACHE_MARKS = new com.google.common.collect.MapMaker().weakKeys().makeMap();
    /** The text, file and first line of each statement, the latest last. */
    private static final Map STATEMENTS = new LinkedHashMap();
    /** Where each table or view is created or cached, by `create NAME` or `cache NAME`. */
    private static final Map DEFINITIONS = new HashMap();

    private final List sites = new ArrayList();
    private final Map statementsByText = new IdentityHashMap();
    private Plans plans;

    /** Spark logs a thread's job tags with each execution that it starts. Null takes ours away. */
    public static void running(SparkContext context, String tag) {
        String old = tagAmong(context.getJobTags());
        if (old != null) context.removeJobTag(old);
        if (tag != null) context.addJobTag(tag);
    }

    static String tagAmong(Object tags) {
        for (Object tag : Trees.list(tags)) if (((String) tag).contains(TAG)) return (String) tag;
        return null;
    }

    /** Take note of the statement that is about to run, with its variables substituted. */
    public static synchronized void remember(String sql, String file, int line) {
        String place = file + ":" + line;
        STATEMENTS.remove(place);
        STATEMENTS.put(place, new Object[] {sql, file, Integer.valueOf(line)});
        Matcher defined = DEFINITION.matcher(sql);
        if (defined.lookingAt()) DEFINITIONS.put(lower(defined.group(1) + " " + defined.group(2)), place);
    }

    /**
     * Note where the new parts of a DataFrame's plan were built. The mark is a JSON array: the
     * line, and then pairs of a function that was called for it and the line of that call.
     */
    public static void mark(Object dataset, String mark, boolean isCached) throws Exception {
        TreeNode plan = (TreeNode) Trees.call(Trees.call(dataset, "queryExecution"), "analyzed");
        if (isCached) CACHE_MARKS.put(plan, mark.intern());
        else markNew(plan, mark.intern());
    }

    /** The parts whose place is known, in the shape of plan/capture.py's Site. */
    static synchronized List sites(LogicalPlan plan, Plans plans) throws Exception {
        if (MARKS.isEmpty() && STATEMENTS.isEmpty()) return new ArrayList();
        List located = new ArrayList();
        for (Object each : allSites(plan, plans)) {
            Map site = (Map) each;
            for (Object place : placesOf(site)) {
                Map copy = new HashMap(site);
                copy.remove("mark");
                copy.remove("label");
                copy.put("where", place);
                located.add(copy);
            }
        }
        return located;
    }

    /** The name and the places of the plan's first part of that kind, as a JSON array. */
    public static synchronized String first(LogicalPlan plan, String kind, Plans plans) throws Exception {
        for (Object each : allSites(plan, plans)) {
            Map site = (Map) each;
            if (site.get("kind").equals(kind)) return Json.write(new Object[] {site.get("label"), placesOf(site)});
        }
        return "[null, []]";
    }

    private static List allSites(LogicalPlan plan, Plans plans) throws Exception {
        Lines lines = new Lines();
        lines.plans = plans;
        lines.walk(plan, null, null);
        lines.giveCopiesTheirOriginalsMarks();
        return lines.sites;
    }

    private static void markNew(TreeNode node, String mark) throws Exception {
        if (MARKS.containsKey(node)) return;
        MARKS.put(node, mark);
        Object rows = rowsOf(node);
        if (rows != null && !MARKS.containsKey(rows)) MARKS.put(rows, mark);
        for (Object part : Trees.parts(node)) markNew((TreeNode) part, mark);
    }

    /** A self-join copies a leaf, and the copies share its RDD or its relation. */
    private static Object rowsOf(TreeNode node) throws Exception {
        String name = Trees.nameOf(node);
        if (name.equals("LogicalRDD")) return Trees.call(node, "rdd");
        return name.equals("LogicalRelation") ? Trees.call(node, "relation") : null;
    }

    /** Delta's commands run a copy of their query. Spark finds a copy's cache by this same test. */
    private static Object cacheMarkOf(TreeNode node) {
        Object own = CACHE_MARKS.get(node);
        if (own != null) return own;
        for (Object marked : CACHE_MARKS.keySet()) {
            if (marked.getClass() == node.getClass() && ((QueryPlan) marked).sameResult((QueryPlan) node)) {
                return CACHE_MARKS.get(marked);
            }
        }
        return null;
    }

    /** `outer` is the line of the nearest part above it that has one, such as where a view is read. */
    private void walk(TreeNode node, String alias, String outer) throws Exception {
        String own = lineOf(node.origin()), line = own == null ? outer : own, name = Trees.nameOf(node);
        boolean isAlias = node instanceof SubqueryAlias;
        if (isAlias) alias = ((SubqueryAlias) node).alias();
        Object mark = MARKS.get(node), cacheMark = cacheMarkOf(node);
        if (isAlias || cacheMark != null) {
            Object[] names = {isAlias ? alias : null};
            add("cache", names, node, cacheMark == null ? mark : cacheMark, defined("cache", alias, line));
        }
        if (node instanceof LogicalPlan && Trees.list(node.children()).isEmpty()) {
            Object rows = rowsOf(node), format = Trees.call(Trees.call(node, "relation"), "fileFormat");
            if (rows != null && MARKS.containsKey(rows)) mark = MARKS.get(rows);
            add("source", new Object[] {alias, name, format}, node, mark, defined("create", alias, line));
        } else if (node instanceof LogicalPlan) {
            add("operator", new Object[] {name}, node, mark, line);
        } else if (!(node instanceof NamedExpression || node instanceof Literal)) {
            Object udf = name.contains("UD") ? Trees.call(node, "name") : null;
            Object[] names = {udf, name, ((Expression) node).prettyName()};
            Map site = add("expression", names, node, mark, line);
            site.put("tagged", Boolean.valueOf(!plans.notesOn(node).isEmpty()));
        }
        String passedOn = isAlias || node instanceof View ? alias : null;
        for (Object part : Trees.parts(node)) walk((TreeNode) part, passedOn, line);
    }

    private Map add(String kind, Object[] names, TreeNode node, Object mark, String line) {
        Object columns;
        if (node instanceof Expression) columns = ((Expression) node).references().toSeq();
        else if (kind.equals("operator")) columns = ((QueryPlan) node).references().toSeq();
        else columns = ((QueryPlan) node).output();
        List ids = new ArrayList(), known = new ArrayList();
        for (Object column : Trees.list(columns)) ids.add(Long.valueOf(((NamedExpression) column).exprId().id()));
        for (Object name : names) if (name != null) known.add(lower(name.toString()));
        Map site = Json.map(new Object[] {"kind", kind, "names", known, "columns", ids, "mark", mark, "where", line});
        Object label = names[0] == null ? names[names.length - 1] : names[0];
        site.put("label", label == null ? null : label.toString());
        sites.add(site);
        return site;
    }

    /** A table is best changed where it is created or cached; failing that, where it is read. */
    private static String defined(String verb, String name, String otherwise) {
        String place = name == null ? null : (String) DEFINITIONS.get(lower(verb + " " + name));
        return place == null ? otherwise : place;
    }

    private String lineOf(Origin origin) {
        if (origin.sqlText().isEmpty() || origin.line().isEmpty()) return null;
        String text = (String) origin.sqlText().get();
        if (!statementsByText.containsKey(text)) statementsByText.put(text, startOf(text));
        Object[] start = (Object[]) statementsByText.get(text);
        if (start == null) return null;
        return start[0] + ":" + (((Integer) start[1]).intValue() + ((Integer) origin.line().get()).intValue() - 1);
    }

    /** The file and line at which a text begins. That of a view is only a part of its statement. */
    private static Object[] startOf(String text) {
        Object[] statements = STATEMENTS.values().toArray();
        for (int latest = statements.length - 1; latest >= 0; latest--) {
            Object[] statement = (Object[]) statements[latest];
            String sql = (String) statement[0];
            int start = sql.indexOf(text), line = ((Integer) statement[2]).intValue();
            for (int at = 0; at < start; at++) if (sql.charAt(at) == '\n') line++;
            if (start >= 0) return new Object[] {statement[1], Integer.valueOf(line)};
        }
        return null;
    }

    /** A self-join or a self-union copies one input, and the copy was marked with the join's line. */
    private void giveCopiesTheirOriginalsMarks() {
        Set joins = new HashSet();
        Map originals = new HashMap();
        for (Object each : sites) {
            Map site = (Map) each;
            boolean isOperator = site.get("kind").equals("operator");
            if (isOperator && COPIES_AN_INPUT.matcher((String) ((List) site.get("names")).get(0)).matches()) {
                joins.add(site.get("mark"));
            }
        }
        for (Object each : sites) {
            Map site = (Map) each;
            if (!joins.contains(site.get("mark"))) originals.putIfAbsent(site.get("names"), site.get("mark"));
        }
        for (Object each : sites) {
            Map site = (Map) each;
            if (joins.contains(site.get("mark")) && originals.containsKey(site.get("names"))) {
                site.put("mark", originals.get(site.get("names")));
            }
        }
    }

    private static Collection placesOf(Map site) throws Exception {
        Set places = new TreeSet();
        if (site.get("mark") == null) {
            if (site.get("where") != null) places.add(site.get("where"));
            return places;
        }
        Object[] mark = Json.readArray((String) site.get("mark"));
        for (int at = 1; at < mark.length && site.get("kind").equals("expression"); at++) {
            List call = (List) mark[at];
            if (((List) site.get("names")).contains(lower((String) call.get(0)))) places.add(call.get(1));
        }
        if (places.isEmpty()) places.add(mark[0]);
        return places;
    }

    private static String lower(String text) {
        return text.toLowerCase(Locale.ROOT);
    }
}
