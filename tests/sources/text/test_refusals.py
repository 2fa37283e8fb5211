import pytest

from aqe_audit.errors import AuditError
from aqe_audit.plan import MAX_DEPTH
from aqe_audit.sources.text import limits, parse_plan, read_plans
from tests.sources.text.samples import read_one, sample

HEADING = "== Physical Plan ==\n"
SCAN = "CometNativeScan parquet [a#1] Batched: true, ReadSchema: struct<a:int>"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("\ufeff \n", "is empty"),
        ("Dear all,\n  Project Apollo is late.\n", "no physical plan"),
        ("-- name: q\nSELECT k\nFROM t", "holds SQL"),
        (
            "x\n== Optimized Logical Plan ==\nProject [a#1]\n+- Range (0, 9)\n",
            r"logical plan \(line 2",
        ),
        ("Aggregate [k#1]\n+- Relation [k#1] parquet\n", "only a logical plan"),
        ("+----+\n|== Physical Plan ...|\n+----+\n", "cut the plan short"),
        (f"\n   +- CometFilter\n      +- {SCAN}\n", "line 2 is cut"),
        (HEADING, "line 1 is cut"),
        (f"== Subtree 1 / 2 ==\n*(1) CometColumnarToRow\n+- {SCAN}\n", "no physical plan"),
    ],
)
def test_a_text_without_a_plan_is_refused(text, cause):
    with pytest.raises(AuditError, match=f"q.txt: .*{cause}") as raised:
        read_plans(text, "q.txt")
    assert raised.value.next_step
    with pytest.raises(AuditError, match=cause):
        parse_plan(text)


def before(name, mark):
    return sample(name).partition(mark)[0]


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        (sample("failed-query.simple"), "isFinalPlan=false"),
        (
            f"AppendData t\n+- AdaptiveSparkPlan isFinalPlan=false\n   +- {SCAN}\n",
            "isFinalPlan=false",
        ),
        (f"AdaptiveSparkPlan\n+- == Initial Plan ==\n   {SCAN}\n", "isFinalPlan=false"),
        (f"Initial plan:\nCometFilter a#1\n+- {SCAN}\n", "no final plan"),
        (f"CometFilter a#1\n+- {SCAN}\n", "may be only an initial plan"),
        (f"Final plan:\nCometFilter a#1\n+- {SCAN}\n", "may be only an initial plan"),
        (HEADING + "Execute CreateDataSourceTableAsSelectCommand\n", "not the physical plan"),
        (before("group-by.simple", "+- == Initial"), "lacks its initial plan"),
        (f"AdaptiveSparkPlan isFinalPlan=true\n+- CometExchange\n   +- {SCAN}\n", "its final plan"),
        (f"{HEADING}CometUnion\n:- {SCAN}\n", "lacks a branch"),
        (f"{HEADING}CometHashJoin\n+- {SCAN}\n", "only one input"),
        (f"{HEADING}CometFilter a#1\n+- CometNativeSc", "has no input"),
        (f"{HEADING}CometFilter a#1\n   +- {SCAN}\n", "has no input"),
        (f"{HEADING}CometFilter a#1\n      +- {SCAN}\n", "line 3 has no parent node"),
        (f"{HEADING}CometFilter a#1\n+- {SCAN[:40]}", "line 3 is cut short"),
        (f"{HEADING}CometFilter a#1\n+- Scan t [a#1]... 1,234 more characters\n", "left out"),
        (f"{HEADING}CometFilter a#1\n+- {SCAN}\n...\n", "left out"),
        (f"{HEADING}CometScan t [a#1] (a#1 IN dynamicpruning#4)\n", "dynamicpruning#4"),
        (before("group-by-aqe-off.formatted", "(1) Scan"), "no numbered block"),
        (before("group-by.formatted", "Arguments: isFinalPlan"), "is cut short"),
        (before("scalar-subquery.formatted", "===== Sub"), "subquery#522"),
        (before("pruning.formatted", "BroadcastExchange"), "has no plan"),
        (before("multi-line-cache.simple", ",Some(d)"), "left out"),
        (before("extended", "Comet accelerated").replace("[COMET:", "[COMET-INFO:"), "closing"),
        (sample("indented").split("\n", 5)[5], "no parent node"),
        ("Details\nCometColumnarToRow\n    CometScan t\n", "line 3 has no parent node"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_an_unfinished_or_cut_plan_says_what_is_wrong(text, sign):
    capture = read_plans(text, "q.txt")[0]
    assert capture.outcome == "unfinished"
    assert sign in capture.note


def test_an_unfinished_subquery_does_not_make_the_query_unfinished():
    text = f"""*(1) Filter (a#1 > Subquery subquery#2, [id=#3])
:  +- Subquery subquery#2, [id=#3]
:     +- AdaptiveSparkPlan isFinalPlan=false
:        +- {SCAN}
+- {SCAN}
"""
    assert read_one(HEADING + text).outcome == "finished"


def test_a_plan_cut_off_at_its_heading_is_not_lost_among_complete_ones():
    captures = read_plans(sample("group-by.simple") + HEADING, "q.txt")
    assert [capture.outcome for capture in captures] == ["finished", "unfinished"]


def chain(depth, label="Project [a#1]"):
    branches = (f"{'   ' * level}+- {label}\n" for level in range(depth - 2))
    return f"{HEADING}{label}\n{''.join(branches)}{'   ' * (depth - 2)}+- {SCAN}\n"


def union(nodes):
    return f"{HEADING}Union\n" + ":- Range (0, 9)\n" * (nodes - 2) + "+- Range (0, 9)\n"


@pytest.mark.parametrize(("build", "nodes"), [(chain, MAX_DEPTH), (union, 50_000)])
def test_large_plans_are_read(build, nodes):
    capture = read_one(build(nodes))
    assert (capture.outcome, sum(1 for _ in capture.final.walk())) == ("finished", nodes)


def test_a_64_mb_line_is_read():
    condition = "a#1 OR " * (2**26 // 7)
    root = read_one(f"{HEADING}Filter {condition}true\n+- {SCAN}\n").final
    assert len(root.detail) == len(condition) + 4


def test_a_deeper_plan_is_refused():
    with pytest.raises(AuditError, match=f"over 2,000 deep at line {MAX_DEPTH + 2}"):
        read_plans(chain(MAX_DEPTH + 1), "q.txt")


def test_a_plan_that_is_shared_counts_as_often_as_a_walk_meets_it():
    with pytest.raises(AuditError, match="over 500,000 nodes"):
        read_plans(chain(40, "AdaptiveSparkPlan isFinalPlan=true"), "q.txt")


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_NODES", "over 10 nodes"), ("MAX_LINE", "longer")]
)
def test_the_other_limits_are_enforced(monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(AuditError, match=cause):
        read_plans(union(12), "q.txt")
