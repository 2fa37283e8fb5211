"""Editing a query doesn't take it out of the gate."""

import json
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from aqe_audit.analysis import Collector, summarise
from aqe_audit.cli.gating import Gate
from aqe_audit.gate import baseline
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Ignore, Policy
from aqe_audit.report import Blocker, Remedy
from aqe_audit.settings import Settings
from tests.plans import cache, capture, chain, entry, n, report, scan

UDF = "BatchEvalPython [tier(a#1)#8], [pythonUDF0#9]"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def query(name, *above, table="a", columns="a#1,b#2", source="w.sql:1", **fields):
    plan = chain(*above, scan(table, columns))
    return entry(plan, plan, name, named=False, source=source, **fields)


def judged(before, after, **fields):
    known = baseline.updated(None, report(*before))
    return judge(summarise(report(*after, **fields)), Policy(), known)


def outcome(result):
    return result.gate.exit_code, [each.baseline for each in result.queries]


KEPT = query("kept", "Window", table="k", columns="k#1")


def test_of_two_accepted_blockers_only_the_one_that_holds_more_is_new():
    def union(*above_the_udf):
        left = chain("Project", UDF.replace("tier", "band"), scan("a", "a#1"))
        plan = n("Union", left, chain(*above_the_udf, "Project", UDF, scan("b", "a#1")))
        return entry(plan, plan, "both")

    result = judged([union()], [union("Project")])
    assert result.gate.exit_code == 1
    assert [b.subject for b in result.blockers if b.new] == ["tier"]


def test_an_edited_query_answers_to_its_record_and_only_its_new_blocker_is_new():
    before = [KEPT, query("w", "CometProject")]
    assert outcome(judged(before, [KEPT, query("w.2", columns="a#1,c#3")])) == (
        0,
        ["same", "changed"],
    )
    result = judged(before, [KEPT, query("w.2", "Project", UDF)])
    assert outcome(result) == (1, ["same", "changed"])
    assert [b.subject for b in result.blockers if b.new] == ["tier"]
    assert result.queries[1].baseline_coverage == before[1].coverage.final
    assert [e.baseline for e in judge(result, Policy()).queries] == [None, None]


def test_the_table_written_outweighs_the_plan():
    def write(target, *above, **fields):
        command = f"AppendData IcebergWrite(table={target}, format=PARQUET)"
        return query("save", command, *above, execution_id=1, **fields)

    before = [write("x", "Window"), write("y", table="b", columns="c#1")]
    # Now `y` has the plan that `x` had, and `x` is native.
    result = judged(before, [write("x", columns="a#1"), write("y", "Window", columns="a#1")])
    assert [bool(each.gate_failures) for each in result.queries] == [False, True]


def test_a_job_cannot_borrow_the_record_of_a_query_that_it_now_resembles():
    one, two = ({"source": f"job.py:{line}", "execution_id": line} for line in (1, 2))
    before = [query("count 1", "Window", **one), query("count 2", **two)]
    assert judged(before, [before[0], query("count 2", "Window", **two)]).gate.exit_code == 1
    gained = query("count 3", "Window", source="job.py:3", execution_id=3)
    assert judged(before, [*before, gained]).gate.exit_code == 0


def test_a_query_that_replaces_another_cannot_use_its_allowance():
    rewritten = query("r", "Window", table="z", columns="x#1,y#2,z#3")
    result = judged([KEPT, query("old", "Window")], [KEPT, rewritten])
    assert (outcome(result), result.gate.gone) == ((1, ["same", "new"]), ("old",))
    assert result.gate.failures == ("r is new, and needs Spark for Window.",)


def named(name, *plan, **fields):
    return entry(chain(*plan), chain(*plan), name, **fields)


JSON, CSV = (n(f"Scan {kind} db.raw|[r#1]") for kind in ("json", "csv"))
WRITE = "AppendData IcebergWrite(table=out, format=PARQUET)"
RANGE = n("Range (0, 10, step=1, splits=2)")


@pytest.mark.parametrize(
    ("plan", "needs"),
    [
        (["CometFilter", scan("z", "z#1")], None),
        (["Window", JSON], None),
        (["Window", RANGE], None),
        (["Window", cache("t")], None),
        ([WRITE, "Window", JSON], None),
        (["Window", CSV], "the CSV scan"),
        (["Window", cache("u")], "the cache u"),
        (["WriteFiles parquet", scan("z", "z#1")], "the Parquet write"),
        ([UDF, JSON], "tier"),
    ],
)
def test_a_new_query_may_only_read_and_write_as_the_baseline_does(plan, needs):
    before = [
        named("json", WRITE, "Filter", JSON),
        named("range", "Filter", RANGE),
        named("cache", "Filter", cache("t")),
        query("udf", UDF),
    ]
    failures = judged(before, [*before, named("more", *plan)]).gate.failures
    assert failures == ((f"more is new, and needs Spark for {needs}.",) if needs else ())


def test_a_function_that_an_accepted_scan_hides_is_new_work():
    def planned(name, *hidden):
        audited = named(name, "Project", JSON)
        (json_scan,) = audited.blockers
        tried = replace(json_scan, remedies=(Remedy(settings={"a": "b"}, planned=True),))
        more = (Blocker(kind="expression", subject=each, hidden=True) for each in hidden)
        return replace(audited, blockers=(replace(tried, reason="JSON"), *more))

    before = [planned("a")]
    assert judged(before, [planned("a", "soundex")]).gate.exit_code == 1
    assert judged(before, [*before, planned("b", "soundex")]).gate.exit_code == 1
    # A log cannot show what is hidden, so its baseline doesn't tell that the function is new.
    (logged,) = before[0].blockers
    before = [replace(before[0], blockers=(replace(logged, remedies=()),))]
    assert judged(before, [planned("a", "soundex")]).gate.exit_code == 0


def test_an_ignore_or_a_stress_run_needs_no_record():
    known = baseline.updated(None, report(KEPT))
    policy = Policy(ignores=(Ignore(reason="known", query="more"),))
    assert judge(report(KEPT, query("more", UDF)), policy, known).gate.exit_code == 0
    assert judged([KEPT], [KEPT, replace(KEPT, stress="skew-split")]).gate.exit_code == 0


def test_a_renamed_query_keeps_its_record():
    before = [named("a", UDF, scan("a", "a#1,b#2"))]
    assert outcome(judged(before, [named("b", UDF, scan("a", "a#1,b#2"))])) == (0, ["changed"])
    assert judged(before, [named("b", "Window", UDF, scan("a", "a#1,b#2"))]).gate.exit_code == 1
    assert judged(before, [*before, named("b", UDF, scan("a", "a#1,b#2"))]).gate.exit_code == 1


def test_the_queries_of_a_file_that_did_not_run_are_not_gone():
    before = [KEPT, query("other", UDF, source="other.sql:1")]
    after = [KEPT, query("more", UDF, columns="a#1,c#3")]
    assert judged(before, after).gate.exit_code == 0
    Path("other.sql").touch()
    assert judged(before, after).gate.exit_code == 1
    assert judged(before, after, sql_files=("w.sql", "other.sql")).gate.exit_code == 0
    known = baseline.updated(baseline.updated(None, report(*before)), report(*after))
    assert sorted((r.name, r.removed) for r in known.queries) == [
        (name, False) for name in ("kept", "more", "other")
    ]


def test_many_queries_that_look_alike_each_find_a_record_that_fits():
    def workload(columns, first):
        above = (["Project"] if number % 7 else [] for number in range(first, 300))
        return [query(f"w.{at}", *each, columns=columns) for at, each in enumerate(above)]

    before = workload("a#1,b#2", 0)
    for columns in ("a#1,b#2", "a#1,b#2,c#3"):
        after = workload(columns, 1)
        assert judged(before, after).gate.exit_code == 0
        after[6] = query("w.6", "Project", "Project", columns=columns)
        assert len(judged(before, after).gate.failures) == 1


def test_a_copy_of_the_workload_is_the_same_workload():
    def workload(folder, *above):
        Path(folder).mkdir()
        for file in ("k.sql", "w.sql"):
            Path(folder, file).touch()
        return [
            replace(KEPT, workload=f"{folder}/k.sql"),
            query("w", *above, source=f"{folder}/w.sql:1"),
        ]

    assert outcome(judged(workload("a"), workload("b", UDF))) == (1, ["same", "changed"])


def test_another_applications_queries_are_not_gone():
    def of(application, *above, **fields):
        return query("count", *above, application="id", application_name=application, **fields)

    before = [of("orders_20260301", table="k", columns="k#1"), of("refunds", "Window")]
    for application, exit_code in (("orders_20260302", 1), ("refunds", 0)):
        edited = of(application, "Window", columns="a#1,c#3")
        assert judged(before, [before[0], edited]).gate.exit_code == exit_code


def test_an_update_replaces_an_edited_query_and_sets_a_deleted_one_aside():
    deleted = query("deleted", table="d", columns="d#1")
    known = baseline.updated(None, report(KEPT, query("w"), deleted))
    edited = query("w", UDF)
    known = baseline.updated(known, report(KEPT, edited))
    assert {r.name: r.removed for r in known.queries} == {
        "kept": False,
        "w": False,
        "deleted": True,
    }
    gained = query("more", "CometWindow", table="d", columns="d#1")
    assert outcome(judge(report(KEPT, edited, gained), Policy(), known)) == (
        0,
        ["same", "same", "new"],
    )


def test_work_cannot_hide_in_a_new_cache():
    def cached(*inside):
        plan = n(
            "CometFilter",
            n("CometInMemoryTableScan [a#1,b#2]", chain(*inside, scan("a", "a#1,b#2"))),
        )
        collector = Collector()
        collector.add(capture(plan, plan, "w", named=False))
        return collector.entries()

    assert judged([query("w", "CometFilter")], cached(UDF)).gate.exit_code == 1
    assert judged([query("w", "CometFilter", UDF)], cached(UDF)).gate.exit_code == 0


def test_a_second_udf_in_one_operator_fails_and_a_renamed_one_does_not():
    before = [query("w", UDF)]
    assert judged(before, [query("w", UDF.replace("tier", "level"))]).gate.exit_code == 0
    result = judged(before, [query("w", UDF.replace("#8]", "#8, level(b#2)#7]"))])
    assert result.gate.failures == ("w now also needs Spark for level.",)


def test_a_query_that_is_only_alike_cannot_swap_the_udf_of_a_deleted_one():
    other = query("v", UDF.replace("tier", "level"), columns="a#1,c#3")
    assert judged([query("w", UDF)], [other]).gate.failures == (
        "v now also needs Spark for level.",
    )


def test_paths_in_a_baseline_hold_from_any_folder(monkeypatch):
    baseline.save(baseline.updated(None, report(KEPT)), Path("ci/b.json"))
    assert json.loads(Path("ci/b.json").read_text())["queries"][0]["file"] == "../w.sql"
    Path("a/b").mkdir(parents=True)
    monkeypatch.chdir("a/b")
    assert baseline.load(Path("../../ci/b.json")).queries[0].file == "../../w.sql"


def test_updates_at_the_same_time_keep_each_others_entries():
    runs = []
    for name in "abcdefgh":
        Path(f"{name}.sql").touch()
        gate = Gate(Settings(baseline="b.json"), {"verbose": 0, "update_baseline": True})
        audited = report(query(name, table=name, source=f"{name}.sql:1"))
        runs.append(threading.Thread(target=gate.judged, args=(audited,)))
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, runs))
    assert sorted(r.name for r in baseline.load(Path("b.json")).queries) == list("abcdefgh")
    assert [file.name for file in Path().glob("*b.json*")] == ["b.json"]
