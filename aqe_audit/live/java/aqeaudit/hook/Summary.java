package aqeaudit.hook;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.sql.types.DataType;

/**
 * What is kept of a result of any size: sums of its rows' hashes, which no order of rows changes,
 * and its first rows. worker/protocol.py describes each field, as QueryResult.
 *
 * A double is hashed by the cell of a grid that it falls in. Two doubles in one fine cell are within
 * a relative 1e-9 of each other, so equal sums mean equal results. Rows that are nearly equal can
 * still fall in two fine cells. They nearly always share a coarse cell, which decides their bucket,
 * so that fetching one bucket from both sides brings them together.
 */
final class Summary implements Serializable {
    private static final long serialVersionUID = 1L;
    private static final int BUCKETS = 4096;
    // These are the numbers of a double's last bits that the two grids ignore.
    private static final int FINE = 22;
    private static final int COARSE = 32;
    // Two doubles within a relative 1e-9 of each other are fewer than this many doubles apart.
    private static final long WITHIN_TOLERANCE = 1L << 24;
    // With more doubles deciding its bucket, nearly every wide row would lie near an edge.
    private static final int DOUBLES_PLACED = 8;
    private static final int SIZE_OF_A_NUMBER = 24;

    private final DataType[] types;
    private final Map options;
    private final Set wanted;
    private final long wantedBits;
    private final boolean[] isLeftOut;
    private final boolean[] isPlaced;
    private final Map[] leeways;

    private long rows;
    private long exact;
    private long coarse;
    private final long[] columnExact;
    private final long[] columnDigest;
    private final long[] bucketRows = new long[BUCKETS];
    private final long[] bucketDigest = new long[BUCKETS];
    private final Map sample = new LinkedHashMap();
    private long sampleSize;
    private boolean isWhole = true;
    InternalRow first;
    InternalRow last;
    InternalRow[] misordered;

    Summary(DataType[] types, Map options) {
        this.types = types;
        this.options = options;
        wanted = options.get("wanted") == null ? null : new HashSet();
        if (wanted != null) {
            for (Object each : (List) options.get("wanted")) wanted.add(Long.valueOf(((Number) each).longValue()));
        }
        wantedBits = Boolean.TRUE.equals(options.get("whole_buckets")) ? BUCKETS - 1 : -1L;
        isLeftOut = new boolean[types.length];
        isPlaced = new boolean[types.length];
        leeways = new Map[types.length];
        columnExact = new long[types.length];
        columnDigest = new long[types.length];
        for (int at = 0; at < types.length; at++) {
            isLeftOut[at] = ((List) options.get("left_out")).contains(Integer.valueOf(at));
            isPlaced[at] = !((List) options.get("not_placed")).contains(Integer.valueOf(at));
            leeways[at] = Value.within((Map) options.get("leeway"), "" + at);
        }
    }

    void add(InternalRow row) throws Exception {
        long rowExact = 0, digest = 0, place = 0;
        int placed = 0;
        boolean isNearEdge = false;
        for (int at = 0; at < types.length; at++) {
            Value value = valueOf(row, at, null);
            long cellDigest = value.exact;
            if (isPlaced[at]) place = XXH64.hashLong(value.exact, place);
            for (int number = 0; number < value.doubles.size(); number++) {
                long bits = Double.doubleToLongBits(((Double) value.doubles.get(number)).doubleValue());
                cellDigest = XXH64.hashLong(cell(bits, FINE), cellDigest);
                if (!isPlaced[at] || placed++ >= DOUBLES_PLACED) continue;
                place = XXH64.hashLong(cell(bits, COARSE), place);
                isNearEdge |= bits != 0
                    && cell(bits - WITHIN_TOLERANCE, COARSE) != cell(bits + WITHIN_TOLERANCE, COARSE);
            }
            columnExact[at] += value.exact;
            columnDigest[at] += cellDigest;
            rowExact = XXH64.hashLong(value.exact, rowExact);
            digest = XXH64.hashLong(cellDigest, digest);
        }
        int bucket = (int) (place & (BUCKETS - 1));
        rows++;
        exact += rowExact;
        coarse += place;
        bucketRows[bucket]++;
        bucketDigest[bucket] += digest;
        if (wanted != null && !wanted.contains(Long.valueOf(place & wantedBits))) return;
        if (isWhole && !countAgain(Long.valueOf(digest), 1)) keep(described(row, digest, place, isNearEdge));
    }

    void merge(Summary other) {
        rows += other.rows;
        exact += other.exact;
        coarse += other.coarse;
        addTo(columnExact, other.columnExact);
        addTo(columnDigest, other.columnDigest);
        addTo(bucketRows, other.bucketRows);
        addTo(bucketDigest, other.bucketDigest);
        for (Object each : other.sample.values()) {
            Object[] row = (Object[]) each;
            if (isWhole && !countAgain(row[0], ((Long) row[3]).longValue())) keep(row);
        }
        isWhole &= other.isWhole;
        if (misordered == null) misordered = other.misordered;
    }

    Map toJson() {
        Map buckets = new HashMap();
        for (int at = 0; at < BUCKETS; at++) {
            if (bucketRows[at] > 0) buckets.put("" + at, new long[] {bucketRows[at], bucketDigest[at]});
        }
        return Json.map(new Object[] {
            "rows", Long.valueOf(rows), "exact", Long.valueOf(exact), "coarse", Long.valueOf(coarse),
            "column_exact", columnExact, "column_digest", columnDigest, "buckets", buckets,
            "sample", sample.values(), "is_whole", Boolean.valueOf(isWhole),
        });
    }

    /** The edges of the cells are shifted away from round numbers, on which many values lie. */
    private static long cell(long bits, int ignored) {
        boolean isSubnormal = (bits << 1 >>> 53) == 0;
        return isSubnormal && ignored == FINE ? ~bits : (bits + (long) (0.318 * (1L << ignored))) >> ignored;
    }

    private Value valueOf(InternalRow row, int at, StringBuilder bytes) throws Exception {
        Value value = new Value();
        value.bytes = bytes;
        if (!isLeftOut[at]) value.add(row.get(at, types[at]), types[at], leeways[at]);
        return value;
    }

    /** The fields of a ResultRow, and then about how many characters they take. */
    private Object[] described(InternalRow row, long digest, long place, boolean isNearEdge) throws Exception {
        List cells = new ArrayList();
        long size = 3 * SIZE_OF_A_NUMBER;
        for (int at = 0; at < types.length; at++) {
            Value value = valueOf(row, at, new StringBuilder());
            String text = Value.sql(row.get(at, types[at]), types[at]);
            String bytes = value.bytes.toString();
            cells.add(new Object[] {Long.valueOf(value.exact), value.doubles, text, bytes});
            size += SIZE_OF_A_NUMBER * (1 + value.doubles.size()) + text.length() + bytes.length();
        }
        return new Object[] {
            Long.valueOf(digest), Long.valueOf(place), Boolean.valueOf(isNearEdge), Long.valueOf(1), cells,
            Long.valueOf(size),
        };
    }

    private boolean countAgain(Object digest, long copies) {
        Object[] known = (Object[]) sample.get(digest);
        if (known != null) known[3] = Long.valueOf(((Long) known[3]).longValue() + copies);
        return known != null;
    }

    private void keep(Object[] row) {
        isWhole = sampleSize < ((Number) options.get("sample_size")).longValue();
        if (!isWhole) return;
        sample.put(row[0], row);
        sampleSize += ((Long) row[5]).longValue();
    }

    private static void addTo(long[] sums, long[] others) {
        for (int at = 0; at < sums.length; at++) sums[at] += others[at];
    }
}
