import pytest

from aqe_audit.sources.text import parse_plan
from tests.sources.text.samples import find, names, read_one, sample

HEADING = "== Physical Plan ==\n"


@pytest.mark.parametrize(
    ("line", "name", "detail"),
    [
        (
            "*(12) HashAggregate(keys=[k#1], functions=[])",
            "HashAggregate",
            "(keys=[k#1], functions=[])",
        ),
        ("!CometProject [a#1]", "CometProject", "[a#1]"),
        ("^(3) InputIteratorTransformer[a#1]", "InputIteratorTransformer", "[a#1]"),
        ("SortMergeJoin(skew=true) [a#1], Inner", "SortMergeJoin(skew=true)", "[a#1], Inner"),
        ("FileScan parquet db.t[a#1] Batched: true", "Scan parquet db.t", "[a#1] Batched: true"),
        ("CometScan [native_comet] parquet [a#1]", "CometScan [native_comet] parquet", "[a#1]"),
        ("Scan In-memory table t [k#1L]", "Scan In-memory table t", "[k#1L]"),
        ("CometInMemoryTableScan Scan t [k#1L]", "CometInMemoryTableScan", "Scan t [k#1L]"),
        ("Scan OneRowRelation[]", "Scan OneRowRelation", "[]"),
        ("BatchScan db.t[a#1] ParquetScan", "BatchScan db.t", "[a#1] ParquetScan"),
        ("LocalTableScan <empty>, [v#1]", "LocalTableScan", "<empty>, [v#1]"),
        ("Execute InsertIntoHiveTable `t`, false", "Execute InsertIntoHiveTable", "`t`, false"),
        ("WholeStageCodegen (2)", "WholeStageCodegen (2)", ""),
        ("ShuffleQueryStage 0, Statistics(rowCount=1)", "ShuffleQueryStage", "0"),
        ("Filter a#1 IN (1)", "Filter", "a#1 IN (1)"),
    ],
)
def test_a_line_splits_into_name_and_detail(line, name, detail):
    node = parse_plan(HEADING + line)
    assert (node.name, node.detail) == (name, detail)


def test_headers_give_the_final_and_the_initial_plan():
    root = read_one(sample("group-by.simple")).final
    assert root.detail == "isFinalPlan=true"
    assert [child.name for child in root.children] == ["HashAggregate"]
    assert root.initial.name == "CometHashAggregate"


def test_a_nested_adaptive_plan_ends_where_its_hosts_input_starts():
    host = find(read_one(sample("scalar-subquery.simple")).final.children[0], "CometFilter")
    subquery, scan = host.children
    assert (subquery.name, subquery.detail) == ("Subquery", "subquery#522, [id=#1013]")
    assert subquery.children[0].initial.name == "CometHashAggregate"
    assert scan.name.startswith("CometScan")


def test_a_final_plan_without_headers_or_stages_is_its_own_initial_plan():
    root = read_one("AdaptiveSparkPlan isFinalPlan=true\n+- CometScan parquet [a#1]\n").final
    assert root.initial is root.children[0]


def test_a_final_plan_with_stages_but_no_headers_has_no_initial_plan():
    text = "AdaptiveSparkPlan isFinalPlan=true\n+- TableCacheQueryStage 0\n   +- Scan t [a#1]\n"
    assert read_one(text).final.initial is None


def test_a_cached_plan_stays_beneath_its_scan():
    scan = find(read_one(sample("group-by.simple")).final, "Scan In-memory table t")
    assert names(scan)[1:3] == ["InMemoryRelation", "CometColumnarToRow"]


@pytest.mark.parametrize("form", ["simple", "formatted"])
def test_the_fragments_of_a_multi_line_cache_scan_are_dropped(form):
    capture = read_one(sample(f"multi-line-cache.{form}"))
    join = find(capture.final, "CometBroadcastHashJoin")
    scans = [node for node in join.walk() if node.name == "CometInMemoryTableScan"]
    assert capture.outcome == "finished"
    assert [scan.detail[:22] for scan in scans] == [f"Scan In-memory table {name}" for name in "td"]
    assert not any(scan.children or "Serializer" in scan.detail for scan in scans)


def test_the_logical_plan_beneath_an_empty_relation_is_dropped():
    capture = read_one(sample("empty-side.simple"))
    assert capture.outcome == "finished"
    assert find(capture.final, "CometEmptyRelation").children == ()


def test_a_command_keeps_its_physical_plan_and_loses_its_logical_one():
    text = """CommandResult <empty>
   +- AppendData t
      :  +- Project [a#1]
      :     +- Relation [a#1] parquet
      +- *(1) Range (0, 9, step=1, splits=1)
"""
    capture = read_one(HEADING + text)
    assert (capture.outcome, names(capture.final)) == (
        "finished",
        ["CommandResult", "AppendData", "Range"],
    )


def test_a_line_break_in_an_expression_continues_the_node():
    text = "*(1) Filter (a#1 = one\ntwo)\n+- *(1) Scan ExistingRDD[a#1]\n"
    root = read_one(HEADING + text).final
    assert (root.detail, names(root)) == ("(a#1 = one two)", ["Filter", "Scan ExistingRDD"])


def test_comets_reasons_are_kept_and_its_hints_are_not():
    capture = read_one(sample("extended"))
    assert capture.outcome == "finished"
    assert [node.reasons for node in capture.final.walk() if node.reasons] == [
        ("Unsupported type: Map(a, b), no UDFs [sic]",)
    ]
    assert not any(node.detail for node in capture.final.walk())


def test_an_extended_information_section_lends_its_reasons_to_the_plan():
    text = """*(1) Project [a#1]
+- *(1) Scan ExistingRDD[a#1]

== Extended Information (Comet) ==
 Project [COMET: no]
+- Scan ExistingRDD
"""
    root = read_one(HEADING + text).final
    assert (root.detail, root.reasons) == ("[a#1]", ("no",))


def test_the_indented_form_nests_by_indentation():
    capture = read_one(sample("indented"))
    assert capture.outcome == "finished"
    assert [len(names(side)) for side in find(capture.final, "SortMergeJoin").children] == [4, 3]


@pytest.mark.parametrize(
    "leaf",
    [
        "CometNativeScan parquet [s#1] DataFilters: [(s#1 = a\nb)], Location: InMemoryFileIndex(1 "
        "paths)[file:/t], ReadSchema: struct<s:string>",
        "CometInMemoryTableScan Scan In-memory table t [s#1], [(s#1 > Subquery subquery#7)]",
    ],
    ids=["a line break in a literal", "a subquery that a reuse has replaced"],
)
def test_a_complete_plan_is_not_taken_for_a_cut_one(leaf):
    plan = f"   CometFilter [s#1]\n   +- {leaf}\n"
    text = f"AdaptiveSparkPlan isFinalPlan=true\n+- == Final Plan ==\n{plan}"
    capture = read_one(f"{text}+- == Initial Plan ==\n{plan}")
    assert (capture.outcome, capture.note) == ("finished", None)
