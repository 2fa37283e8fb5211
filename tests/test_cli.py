import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from aqe_audit import __version__
from aqe_audit.formats import FORMATS
from aqe_audit.formats import json as json_format
from aqe_audit.report import RULES
from tests.plans import group_by, report

STORED = Path(__file__).parent / "fixtures" / "stored"
CORPUS = Path(__file__).parents[2] / "shared" / "corpus"
AWKWARD = "[/red] <b> ]]> | ::error::x\n::error::y \x1b[31m"
NATIVE = """\
AdaptiveSparkPlan isFinalPlan=true
+- == Final Plan ==
   CometHashAggregate [k#1], [count(1)]
   +- TableCacheQueryStage 0
      +- CometInMemoryTableScan Scan In-memory table t [k#1]
+- == Initial Plan ==
   CometHashAggregate [k#1], [count(1)]
   +- CometInMemoryTableScan Scan In-memory table t [k#1]
"""
FELL = NATIVE.replace("CometHashAggregate", "HashAggregate", 1)


@pytest.fixture(autouse=True)
def plans(cli):
    Path("native.txt").write_text(NATIVE)
    Path("fell.txt").write_text(FELL)
    Path("unfinished.txt").write_text(
        NATIVE.replace("true", "false").replace("Final Plan", "Current Plan")
    )
    Path("empty").touch()


@pytest.mark.parametrize(
    ("words", "exit_code", "said"),
    [
        ("inspect native.txt", 0, "No operator of a query ran on Spark."),
        ("inspect native.txt --fail-on error", 0, "The gate passed"),
        ("inspect fell.txt", 1, "cache-stage-fallback"),
        ("inspect fell.txt --fail-on never", 0, "regressed"),
        ("inspect fell.txt unfinished.txt", 2, "--allow-incomplete"),
        ("inspect native.txt empty --allow-incomplete", 0, "empty"),
        ("inspect missing", 2, "missing"),
        ("inspect native.txt --engine velox", 2, "choose from comet"),
        ("inspect native.txt --since yesterday", 2, "12h"),
        ("inspect native.txt --format jsno", 2, "Did you mean json?"),
        ("inspect native.txt --format json --format html", 2, "would mix"),
        ("inspect native.txt --baseline none.json", 2, "--update-baseline"),
        ("inspect native.txt --update-baseline", 2, "needs a file"),
        ("compare native.txt fell.txt", 1, "lost: CometHashAggregate → HashAggregate"),
        ("compare fell.txt native.txt", 0, "gained"),
        ("compare fell.txt unfinished.txt", 2, "could not be checked"),
        ("run", 2, "no workload"),
        ("run missing.sql", 2, "does not exist"),
        ("run empty", 2, "no SQL statement"),
        ("run empty --conf nonsense", 2, "KEY=VALUE"),
        ("run empty --try nonsense", 2, "K=V K2=V2"),
        ("matrix empty 3.5/comet", 2, "two targets"),
        ("matrix empty 3.5 newest", 2, "no target newest"),
        ("rules skew-split-fallback", 0, "skewJoin.enabled=false"),
        ("rules skew-split", 2, "Did you mean skew-split-fallback?"),
        ("--version", 0, __version__),
    ],
)
def test_exit_codes_and_messages(cli, words, exit_code, said):
    result = cli(*words.split())
    assert result.exit_code == exit_code
    assert said in (result.stderr if exit_code == 2 else result.stdout)


def test_rules_lists_them_all(cli):
    assert all(rule in cli("rules").stdout for rule in RULES)


def test_a_job_is_not_run_under_no_write(cli):
    Path("job.py").write_text("open('ran', 'w')")
    assert (cli("run", "job.py", "--no-write").exit_code, Path("ran").exists()) == (2, False)


def test_standard_input_is_read_and_standard_output_is_only_the_report(cli):
    result = cli("inspect", "-", "--format", "json", "--format", "junit:out/r.xml", input=FELL)
    assert json.loads(result.stdout)["queries"][0]["verdict"] == "regressed"
    assert ElementTree.parse("out/r.xml").getroot().get("failures") == "2"


def test_a_report_is_written_even_when_nothing_could_be_audited(cli):
    assert cli("run", "missing.sql", "--format", "json:r.json").exit_code == 2
    assert json.loads(Path("r.json").read_text())["passed"] is False


def test_a_saved_report_keeps_its_answer_until_a_gate_flag_asks_again(cli):
    cli(
        "inspect",
        "fell.txt",
        "--baseline",
        "b.json",
        "--update-baseline",
        "--format",
        "json:r.json",
    )
    again = cli("inspect", "r.json", "--format", "json")
    assert (again.exit_code, again.stdout) == (0, Path("r.json").read_text())
    assert cli("inspect", "r.json", "--fail-on", "error").exit_code == 1


@pytest.mark.parametrize("name", FORMATS)
def test_a_stored_report_of_schema_1_makes_every_format(cli, name):
    result = cli("inspect", STORED / "report-1.json", "--format", name)
    assert (result.exit_code, "cache-stage-fallback" in result.stdout) == (1, True)


def test_the_settings_file_drives_the_gate_and_flags_win(cli):
    Path("aqe-audit.toml").write_text('baseline = "b.json"\nmin-native = 50')
    assert cli("inspect", "fell.txt", "--update-baseline").exit_code == 0
    assert cli("inspect", "fell.txt").exit_code == 1
    assert cli("inspect", "fell.txt", "--min-native", "0").exit_code == 0


@pytest.mark.parametrize("text", ['{"schema": 1, "quer', '{"schema": 99, "queries": []}'])
def test_a_bad_baseline_is_left_untouched(cli, text):
    Path("b.json").write_text(text)
    assert cli("inspect", "fell.txt", "--baseline", "b.json", "--update-baseline").exit_code == 2
    assert Path("b.json").read_text() == text


def test_an_incomplete_run_changes_no_baseline(cli):
    update = ("--baseline", "b.json", "--update-baseline")
    cli("inspect", "native.txt", *update)
    before = Path("b.json").read_text()
    assert cli("inspect", "fell.txt", "unfinished.txt", *update).exit_code == 2
    assert Path("b.json").read_text() == before


@pytest.mark.parametrize("name", FORMATS)
def test_an_awkward_name_stays_text(cli, name):
    Path("r.json").write_text(json_format.render(report(group_by(name=AWKWARD))))
    result = cli("inspect", "r.json", "--format", name, "-v", env={"FORCE_COLOR": ""})
    assert result.exit_code == 1
    assert "\x1b" not in result.output and "\n::error::y" not in result.output
    if name == "json":
        assert json.loads(result.stdout)["queries"][0]["name"] == AWKWARD
    elif name == "text":
        assert r"[/red] <b> ]]> | ::error::x\n::error::y \x1b[31m" in result.stdout
    elif name == "junit":
        assert "]]>" in ElementTree.fromstring(result.stdout).find(".//testcase").get("name")


def test_a_fault_of_ours_is_exit_2_and_debug_adds_the_traceback(cli, monkeypatch):
    monkeypatch.setattr("aqe_audit.inspection.inspect", lambda *a, **k: 1 / 0)
    plain, debug = cli("inspect", "fell.txt"), cli("inspect", "fell.txt", "--debug")
    assert (plain.exit_code, "Traceback" in plain.stderr, "Traceback" in debug.stderr) == (
        2,
        False,
        True,
    )


def test_where_the_engine_has_no_build_the_demo_shows_a_recording_and_says_so(cli, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    result = cli("demo")
    assert result.exit_code == 0
    assert "This is a recorded run" in result.stdout and "3 regressed, 1 native" in result.stdout


def test_the_shell_completes_commands(cli):
    variables = {
        "_AQE_AUDIT_COMPLETE": "bash_complete",
        "COMP_WORDS": "aqe-audit ins",
        "COMP_CWORD": "1",
    }
    assert cli(env=variables, prog_name="aqe-audit").stdout == "plain,inspect\n"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["-m", "aqe_audit", "inspect", "native.txt"], ("pyspark", "py4j")),
        (["-c", "import aqe_audit.pytest_plugin"], ("pyspark", "msgspec", "aqe_audit.live")),
    ],
)
def test_what_is_not_needed_is_not_imported(arguments, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert [name for name in unwanted if f" {name}" in done.stderr] == []


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not beside the checkout")
def test_compare_tells_what_the_cache_stage_saved(cli):
    before, after = (
        CORPUS / "public/plans" / f"002-comet-pr-5733-{s}.txt" for s in ("before", "after")
    )
    result = cli("compare", before, after)
    assert (result.exit_code, "1 shuffle and 2 sorts fewer" in result.stdout) == (0, True)
    assert "missing-cache-stage" in cli("inspect", before).stdout


@pytest.mark.parametrize(("redirect", "why"), [(">/dev/full", "No space left"), (">&-", "closed")])
def test_a_full_or_closed_standard_output_is_an_error_and_loses_no_file(tmp_path, redirect, why):
    (tmp_path / "plan.txt").write_text(NATIVE)
    program = f'"$0" -m aqe_audit inspect plan.txt --format json:saved.json {redirect}'
    done = subprocess.run(
        ["sh", "-c", program, sys.executable], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    [cause, _] = done.stderr.splitlines()
    assert cause.startswith("Error: Cannot write to standard output") and why in cause
    assert json.loads((tmp_path / "saved.json").read_text())["passed"]


@pytest.mark.parametrize("number", [0, 1, 3])
def test_json_in_pieces_is_the_same_text(number):
    result = report(*(group_by(name='\n "queries": [\x85') for _ in range(number)))
    assert "".join(json_format.pieces(result)) == json_format.render(result)
