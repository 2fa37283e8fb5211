package aqeaudit.hook;

import java.math.BigDecimal;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;

/** One value of any type, as it is compared: its finite doubles, and a hash of all the rest. */
final class Value implements Comparable {
    private static final int LONGEST_TEXT = 2000;

    long exact;
    final List doubles = new ArrayList();
    /** When it is not null, it collects the bytes that the value's text may not show. */
    StringBuilder bytes;

    /**
     * `leeway` may be null. It says whether this value is "unordered" or "collated", and holds the
     * leeway of a struct's fields under their positions, and that of an array's items under "*".
     */
    void add(Object value, DataType type, Map leeway) throws Exception {
        addLong(value == null ? 0 : 1);
        if (value == null) return;
        if (type instanceof UserDefinedType) {
            add(value, ((UserDefinedType) type).sqlType(), leeway);
        } else if (type instanceof StructType) {
            addStruct((InternalRow) value, ((StructType) type).fields(), leeway);
        } else if (type instanceof ArrayType) {
            addArray((ArrayData) value, ((ArrayType) type).elementType(), leeway);
        } else if (type instanceof MapType) {
            addMap((MapData) value, (MapType) type);
        } else if (leeway != null && leeway.containsKey("collated")) {
            addBytes(collationKey(value, type));
        } else {
            addScalar(value);
        }
    }

    /** The order in which the entries of a map and the items of an unordered array are hashed. */
    public int compareTo(Object object) {
        Value other = (Value) object;
        int order = Long.compare(exact, other.exact);
        for (int at = 0; order == 0 && at < doubles.size(); at++) {
            order = ((Double) doubles.get(at)).compareTo((Double) other.doubles.get(at));
        }
        return order;
    }

    /** As a SQL literal. Spark's own Literal.sql() cannot print the nested values of a running query. */
    static String sql(Object value, DataType type) {
        if (value == null) return "NULL";
        if (type instanceof UserDefinedType) return sql(value, ((UserDefinedType) type).sqlType());
        List items = new ArrayList();
        String text;
        if (type instanceof StructType) {
            StructField[] fields = ((StructType) type).fields();
            for (int at = 0; at < fields.length; at++) {
                items.add(sql(((InternalRow) value).get(at, fields[at].dataType()), fields[at].dataType()));
            }
            text = "struct(" + String.join(", ", items) + ")";
        } else if (type instanceof ArrayType) {
            ArrayData array = (ArrayData) value;
            DataType itemType = ((ArrayType) type).elementType();
            for (int at = 0; at < array.numElements() && at < LONGEST_TEXT; at++) {
                items.add(sql(array.get(at, itemType), itemType));
            }
            text = "array(" + String.join(", ", items) + ")";
        } else if (type instanceof MapType) {
            MapData map = (MapData) value;
            MapType types = (MapType) type;
            for (int at = 0; at < map.numElements() && at < LONGEST_TEXT; at++) {
                items.add(sql(map.keyArray().get(at, types.keyType()), types.keyType()));
                items.add(sql(map.valueArray().get(at, types.valueType()), types.valueType()));
            }
            text = "map(" + String.join(", ", items) + ")";
        } else {
            text = isGeometry(value) ? type.typeName() : new Literal(value, type).sql();
        }
        return text.length() > LONGEST_TEXT ? text.substring(0, LONGEST_TEXT) + "\u2026" : text;
    }

    private static boolean isGeometry(Object value) {
        return Trees.nameOf(value).startsWith("Geo");
    }

    static Map within(Map leeway, String key) {
        return leeway == null ? null : (Map) leeway.get(key);
    }

    private void addStruct(InternalRow row, StructField[] fields, Map leeway) throws Exception {
        for (int at = 0; at < fields.length; at++) {
            DataType type = fields[at].dataType();
            add(row.get(at, type), type, leeway == null ? null : within(leeway, "" + at));
        }
    }

    private void addArray(ArrayData array, DataType type, Map leeway) throws Exception {
        boolean isUnordered = leeway != null && leeway.containsKey("unordered");
        List items = new ArrayList();
        addLong(array.numElements());
        for (int at = 0; at < array.numElements(); at++) {
            Value item = isUnordered ? newItem(items) : this;
            item.add(array.get(at, type), type, within(leeway, "*"));
        }
        addSorted(items);
    }

    private void addMap(MapData map, MapType type) throws Exception {
        List entries = new ArrayList();
        addLong(map.numElements());
        for (int at = 0; at < map.numElements(); at++) {
            Value entry = newItem(entries);
            entry.add(map.keyArray().get(at, type.keyType()), type.keyType(), null);
            entry.add(map.valueArray().get(at, type.valueType()), type.valueType(), null);
        }
        addSorted(entries);
    }

    private Value newItem(List items) {
        Value item = new Value();
        item.bytes = bytes;
        items.add(item);
        return item;
    }

    private void addSorted(List items) {
        Collections.sort(items);
        for (Object item : items) {
            addLong(((Value) item).exact);
            doubles.addAll(((Value) item).doubles);
        }
    }

    /** Adding zero makes 0.0 of -0.0, since the two are equal in Spark SQL. */
    private void addScalar(Object value) throws Exception {
        if (value instanceof Double) {
            double number = ((Double) value).doubleValue() + 0.0;
            if (Double.isFinite(number)) doubles.add(Double.valueOf(number));
            else addLong(Double.doubleToLongBits(number));
        } else if (value instanceof Float) {
            addLong(Float.floatToIntBits(((Float) value).floatValue() + 0.0f));
        } else if (value instanceof Number) {
            addLong(((Number) value).longValue());
        } else if (value instanceof UTF8String) {
            addBytes(((UTF8String) value).getBytes());
        } else if (value instanceof byte[]) {
            addBytes((byte[]) value);
        } else if (value instanceof Decimal) {
            BigDecimal number = ((Decimal) value).toJavaBigDecimal();
            addText(number.stripTrailingZeros().toString());
        } else if (Trees.nameOf(value).equals("VariantVal")) {
            addVariant(variantOf(value));
        } else if (isGeometry(value)) {
            addBytes((byte[]) Trees.call(value, "getBytes"));
        } else {
            addText(value.toString());
        }
    }

    /** One variant has several encodings, and its JSON alone does not tell a date from a string. */
    private void addVariant(Object variant) throws Exception {
        String type = Trees.call(variant, "getType").toString();
        addText(type);
        if (type.equals("OBJECT") || type.equals("ARRAY")) {
            boolean isObject = type.equals("OBJECT");
            int size = ((Integer) Trees.call(variant, isObject ? "objectSize" : "arraySize")).intValue();
            addLong(size);
            for (int at = 0; at < size; at++) {
                Object item = variant.getClass()
                    .getMethod(isObject ? "getFieldAtIndex" : "getElementAtIndex", new Class[] {int.class})
                    .invoke(variant, new Object[] {Integer.valueOf(at)});
                if (isObject) addText((String) item.getClass().getField("key").get(item));
                addVariant(isObject ? item.getClass().getField("value").get(item) : item);
            }
        } else {
            addText((String) variant.getClass().getMethod("toJson", new Class[] {ZoneId.class})
                .invoke(variant, new Object[] {ZoneOffset.UTC}));
        }
    }

    /** Spark 3.5 has neither variants nor collations, so their classes are found by name. */
    private static Object variantOf(Object value) throws Exception {
        return Class.forName("org.apache.spark.types.variant.Variant")
            .getConstructor(new Class[] {byte[].class, byte[].class})
            .newInstance(new Object[] {Trees.call(value, "getValue"), Trees.call(value, "getMetadata")});
    }

    private static byte[] collationKey(Object value, DataType type) throws Exception {
        Object key = Class.forName("org.apache.spark.sql.catalyst.expressions.CollationKey")
            .getConstructor(new Class[] {Expression.class})
            .newInstance(new Object[] {new Literal(value, type)});
        return (byte[]) ((Expression) key).eval(null);
    }

    private void addText(String text) throws Exception {
        addBytes(text.getBytes("UTF-8"));
    }

    private void addBytes(byte[] data) {
        exact = XXH64.hashUnsafeBytes(data, Platform.BYTE_ARRAY_OFFSET, data.length, exact);
        for (int at = 0; bytes != null && at < data.length && bytes.length() < LONGEST_TEXT; at++) {
            bytes.append(Character.forDigit((data[at] >> 4) & 15, 16));
            bytes.append(Character.forDigit(data[at] & 15, 16));
        }
    }

    private void addLong(long number) {
        exact = XXH64.hashLong(number, exact);
    }
}
