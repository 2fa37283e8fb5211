import json
from xml.etree.ElementTree import fromstring

import pytest
from msgspec.structs import replace

from aqe_audit.analysis import summarise
from aqe_audit.formats import report_renderer, terminal
from aqe_audit.gate.baseline import updated
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.plan import Environment
from aqe_audit.report import Recommendation
from tests.blockers import LOG, by_name, logged
from tests.formats.reports import AWKWARD
from tests.formats.test_github import annotations
from tests.plans import group_by, report

NEW = Environment("4.1.4", "comet", "1.2.0")


def judged(*entries, policy=None, baseline=None, **fields):
    return judge(summarise(report(*entries, **fields)), policy or Policy(), baseline)


def cached_tables():
    return [group_by("never", f"q{i}", f"table{i % 8}", environment=NEW) for i in range(22)]


def changed(query, **changes):
    entry = by_name(logged().queries)[query]
    return replace(entry, blockers=tuple(replace(b, **changes) for b in entry.blockers))


def test_one_setting_for_many_queries_fits_on_a_screen():
    lines = terminal.render(judged(*cached_tables())).splitlines()
    assert len(lines) <= 24
    assert [line.strip() for line in lines if "--conf" in line] == [
        "--conf spark.comet.exec.inMemoryCache.enabled=true"
    ]
    assert sum("cached table table" in line for line in lines) == 5
    assert "The same changes apply to 3 other blockers. -v lists 3 more blockers." in lines
    assert lines[0] == ("44 of 66 operators ran on Spark, in 22 of 22 queries.")


def test_verbose_keeps_every_query_and_remedy():
    text = terminal.render(judged(*cached_tables()), verbose=True)
    assert text.count("never-native-cache") == 22
    assert "spark.comet.exec.inMemoryCache.enabled" in text


def test_a_query_that_fails_the_gate_is_still_named():
    *known, new = cached_tables()
    result = judged(
        *known, new, policy=Policy(fail_on="warning"), baseline=updated(None, report(*known))
    )
    [row] = [line for line in terminal.render(result).splitlines() if line.startswith("✘")]
    assert "q21" in row


def test_a_blocker_that_only_its_finding_names_gives_a_proven_remedy_once():
    fell = group_by("fell")
    best = replace(fell.blockers[0].remedies[1], proven=True)
    fell = replace(
        fell,
        blockers=(replace(fell.blockers[0], remedies=(best,)),),
        findings=(replace(fell.findings[0], remedies=(best, replace(best, settings={"a": "1"}))),),
    )
    others = judged(changed("regexp")).blockers
    text = terminal.render(replace(judged(fell), blockers=others), width=200)
    assert text.count("supportedOperatorList") == 1
    assert "or --conf a=1" in text


def test_a_fallback_keeps_its_plan_and_gives_its_remedy_once():
    text = terminal.render(judged(group_by("fell")))
    assert text.index("What keeps work on Spark") < text.index("← cause")
    assert text.count("supportedOperatorList") == 1


@pytest.mark.parametrize("name", ["text", "markdown", "junit", "github", "html"])
def test_every_format_shows_the_place_the_trial_and_the_settings(name):
    [remedy] = changed("regexp").blockers[0].remedies
    entry = changed("regexp", where=("etl.py:17",), remedies=(replace(remedy, planned=True),))
    advice = Recommendation(
        settings={"a.b": "1"}, spark_before=9, spark_after=2, checked_by="planning"
    )
    render = terminal.render if name == "text" else report_renderer(name)
    text = " ".join(render(judged(entry, recommendation=advice)).split())
    for words in (
        "regexp_replace",
        "etl.py:17",
        "Tried by planning",
        "results can differ",
        "a.b 1",
    ):
        assert words in text
    assert (
        "Checked by planning the workload with these settings: operators on Spark go from 9 to 2."
        in text
    )


@pytest.mark.parametrize("name", ["text", "markdown", "junit", "github", "html"])
def test_a_blockers_words_stay_text(name):
    entry = changed(
        "skewness", subject=AWKWARD, reason=AWKWARD, where=(AWKWARD,), queries=(AWKWARD,)
    )
    text = (terminal.render if name == "text" else report_renderer(name))(judged(entry))
    assert "\x1b" not in text
    assert "\n::error::x" not in text
    assert name not in ("html", "junit") or "[/red] <b>" not in text
    assert name != "junit" or fromstring(text).find("testsuite")[0].tag == "properties"


@pytest.mark.parametrize(("fail_on", "level"), [("error", "warning"), ("warning", "error")])
def test_an_annotation_lands_on_the_blockers_line(fail_on, level):
    result = judged(changed("udf", where=("etl/udfs.py:41",)), policy=Policy(fail_on=fail_on))
    [found] = [each for each in annotations(result) if "file" in each]
    assert (found["level"], found["file"], found["line"]) == (level, "etl/udfs.py", "41")
    assert "Python UDF device" in found["message"]


def test_an_accepted_blocker_is_not_annotated():
    entry = changed("udf", where=("etl/udfs.py:41",))
    [only] = annotations(judged(entry, baseline=updated(None, report(entry))))
    assert only["level"] == "notice"


def test_a_saved_report_keeps_its_blockers(cli):
    cli("inspect", LOG, "--format", "json:saved.json")
    again = json.loads(cli("inspect", "saved.json", "--format", "json").stdout)
    assert [b["subject"] for b in again["blockers"]] == [b.subject for b in logged().blockers]


def test_a_fallback_gives_its_own_remedy_where_its_blocker_is_left_out():
    others = (replace(changed("skewness", subject=f"f{i}"), name=f"q{i}") for i in range(20))
    text = terminal.render(judged(*others, group_by("fell")))
    assert "-v lists 16 more blockers" in text
    assert text.count("supportedOperatorList") == 1
