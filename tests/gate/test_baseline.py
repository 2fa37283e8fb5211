from pathlib import Path

import pytest

from aqe_audit.errors import AuditError
from aqe_audit.gate import baseline
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Ignore, Policy
from aqe_audit.plan import Environment
from tests.plans import cache, chain, entry, group_by, n, report, scan

STORED = Path(__file__).parents[1] / "fixtures" / "stored"
A = scan("a", "a#1")


def accepted(*entries, onto=None, **fields):
    return baseline.updated(onto, report(*entries, **fields))


def gate(known, *entries, **policy):
    return judge(report(*entries), Policy(**policy), known).gate


def test_an_accepted_finding_passes_and_a_new_finding_fails():
    known = accepted(group_by(), group_by("native", "other"))
    assert gate(known, group_by(source="moved.sql:90")).exit_code == 0
    assert gate(known, group_by(), group_by("fell", "other")).exit_code == 1
    new = group_by("fell", "new", table="u")
    assert gate(known, group_by(), new).notes[0] == "Not in the baseline: new."


def test_any_growth_fails_whatever_the_severity():
    one, two = n("Project", A), chain("Project", "Window", A)
    result = gate(accepted(entry(one, one)), entry(two, two))
    assert result.exit_code == 1
    assert result.failures == ("q has 1 more operator on Spark than in the baseline: 1 window.",)
    assert gate(accepted(entry(one, one)), entry(two, two), fail_on="never").exit_code == 0


def test_one_family_cannot_pay_for_another():
    before, after = chain("Project", "CometSort", A), chain("CometProject", "Sort", A)
    assert gate(accepted(entry(before, before)), entry(after, after)).exit_code == 1


def test_one_more_fallen_operator_fails_even_as_a_warning():
    result = gate(
        accepted(group_by("never")), group_by(), severity={"cache-stage-fallback": "info"}
    )
    assert result.failures == ("In group-by, 2 more operators fell back than in the baseline.",)


def test_a_finding_is_fixed_only_when_its_operators_are_native():
    known = accepted(group_by())
    assert gate(known, group_by("native")).fixed == ("group-by: cache-stage-fallback",)
    assert gate(known, group_by("never")).fixed == ()
    assert gate(known, group_by(outcome="failed", note="boom")).fixed == ()


def test_turning_the_engine_off_fixes_nothing_and_cannot_be_accepted():
    plan = chain("HashAggregate", "Exchange", "HashAggregate", cache())
    off = entry(plan, plan, "group-by", environment=Environment("3.5.9"))
    result = gate(accepted(group_by()), off, no_engine=True)
    assert (result.exit_code, result.fixed) == (1, ())
    with pytest.raises(AuditError, match="this run had none"):
        accepted(off, onto=accepted(group_by()))


def test_a_partial_run_keeps_the_other_entries_and_names_them():
    known = accepted(
        group_by(name="a"), group_by(name="b"), group_by(name="a", stress="skew-split")
    )
    again = accepted(group_by("native", "a"), group_by("native", "b", outcome="failed"), onto=known)
    assert [(r.name, r.stress, r.fallen) for r in again.queries] == [
        ("a", None, 0),
        ("a", "skew-split", 2),
        ("b", None, 2),
    ]
    notes = gate(known, group_by(name="a")).notes
    assert notes == ("In the baseline but not run: a [skew-split] and b.",)


def test_the_phase_that_a_query_happens_to_meet_does_not_matter():
    assert gate(accepted(group_by(phase="cold")), group_by(phase="warm")).exit_code == 0
    both = accepted(group_by(phase="cold"), group_by(phase="warm"), cold_warm=True)
    assert gate(both, group_by()).exit_code == 0


def test_an_unnamed_query_cannot_use_the_entry_of_another_with_its_fingerprint():
    fell, native = group_by(named=False), group_by("native", named=False)
    known = accepted(fell, native)
    assert gate(known, native, fell).exit_code == 0
    assert gate(known, fell, fell).exit_code == 1


def test_a_run_with_a_reference_and_its_log_without_one_accept_each_other():
    gluten = {"environment": Environment("3.5.5", "gluten")}
    source = n("ScanTransformer parquet|[a#1]")
    plans = (n("Project", n("Scan parquet|[a#1]")), n("Project", source))
    live = entry(*plans, aqe_off=n("ProjectExecTransformer", source), **gluten)
    logged = entry(*plans, **gluten)
    assert (live.verdict, logged.verdict) == ("regressed", "partial")
    assert gate(accepted(live), logged, fail_on="warning").exit_code == 0
    assert gate(accepted(logged), live, fail_on="warning").exit_code == 0


def test_an_ignored_finding_is_no_growth():
    ignores = (Ignore(reason="known", rule="cache-stage-fallback"),)
    assert gate(accepted(group_by("native")), group_by(), ignores=ignores).exit_code == 0


def test_another_build_is_mentioned():
    newer = group_by(environment=Environment("3.5.10", "comet", "0.13.0"))
    assert gate(accepted(group_by()), newer).notes == (
        "The baseline was made with Spark 3.5.9; this is 3.5.10.",
        "The baseline was made with comet 0.12.0; this is 0.13.0.",
    )


def test_the_file_does_not_depend_on_the_order_of_the_queries(tmp_path):
    entries = [group_by(name="b"), group_by("never", "a")]
    baseline.save(accepted(*entries), tmp_path / "one.json")
    baseline.save(accepted(*reversed(entries)), tmp_path / "two.json")
    assert (tmp_path / "one.json").read_text() == (tmp_path / "two.json").read_text()
    assert baseline.load(tmp_path / "one.json") == accepted(*entries)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_baseline_of_schema_1_opens_however_it_was_saved(tmp_path, encoding):
    text = (STORED / "baseline-1.json").read_text()
    (tmp_path / "b.json").write_text(text, encoding=encoding, newline="\r\n")
    assert gate(baseline.load(tmp_path / "b.json"), group_by()).exit_code == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "damaged"),
        ('{"schema": 1, "queries": [{"name": "x"', "damaged"),
        ('{"schema": 1, "queries": [{"name": "x"}]}', "not a baseline"),
        ("<<<<<<< a\n{}\n=======\n{}\n>>>>>>> b", "merge conflict"),
        ('{"schema": 3, "whatever": 1}', "Upgrade"),
    ],
)
def test_a_damaged_or_newer_baseline_is_refused(tmp_path, text, message):
    (tmp_path / "b.json").write_text(text)
    with pytest.raises(AuditError, match=message):
        baseline.load(tmp_path / "b.json")
