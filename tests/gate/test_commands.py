"""The gate as the command line shows it: no unchecked pass, and no input overwritten."""

import shutil
from pathlib import Path

import pytest

from tests.sources.logs import FALLEN, PLAIN, log, query

DATED = Path(__file__).parents[1] / "fixtures" / "dated"
FELL = (DATED / "plan.txt").read_text()
NATIVE = FELL.replace("*(1) Project", "CometProject")
UPDATE = ("--baseline", "b.json", "--update-baseline")


@pytest.fixture(autouse=True)
def inputs(cli):
    for folder in ("in", "sql"):
        Path(folder).mkdir()
    texts = {
        "fell.txt": FELL,
        "in/native.txt": NATIVE,
        "other.txt": NATIVE.replace("sales", "refunds"),
        "sql/q.sql": "SELECT 1",
        "never.toml": 'fail-on = "never"',
        "strict.toml": 'fail-on = "error"',
        "aqe-audit.toml": 'spark = "3.5"',
        "none.json": '{"schema": 1, "queries": []}',
        "hollow.json": '{"schema": 1, "passed": true, "queries": []}',
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    # The first release wrote this baseline.
    shutil.copy(DATED / "baseline-1.json", "b.json")
    Path("plain.log").write_bytes(log(query(0, initial=PLAIN, final=PLAIN), settings={}))
    Path("comet.log").write_bytes(log(query(0, final=FALLEN)))
    Path("all-fell.log").write_bytes(log(query(0, final=PLAIN)))
    Path("symlink").symlink_to("fell.txt")
    Path("hardlink").hardlink_to("in/native.txt")


@pytest.mark.parametrize(
    "words",
    [
        "inspect fell.txt --format text:fell.txt",
        "inspect fell.txt --format text:in/../symlink",
        "inspect file://fell.txt --format text:fell.txt",
        "inspect in --format text:hardlink",
        "inspect hollow.json --format json:hollow.json",
        "inspect fell.txt --baseline b.json --format json:b.json",
        "inspect fell.txt --baseline new.json --update-baseline --format json:./new.json",
        "inspect hollow.json fell.txt --baseline hollow.json --update-baseline",
        "inspect fell.txt --format json:out --format html:in/../out",
        "inspect fell.txt --format text:aqe-audit.toml",
        "inspect fell.txt --config never.toml --format text:never.toml",
        "compare fell.txt in --format text:in/native.txt",
        "run sql --format text:sql/q.sql",
        "run missing.sql --setup sql --format text:sql/q.sql",
        "run missing.sql --table t=in --format text:in/native.txt",
        "run missing.sql --properties-file other.txt --format text:other.txt",
    ],
)
def test_no_output_overwrites_an_input_or_another_output(cli, words):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before, result = files(), cli(*words.split())
    assert (result.exit_code, "Choose another file" in result.stderr) == (2, True)
    assert files() == before


def test_a_report_may_be_written_again_beside_the_sql_files(cli):
    Path("sql/q.sql").write_text("")
    Path("sql/r.json").write_text('{"schema": 1, "passed": true}')
    cli("run", "sql", "--format", "json:sql/r.json")
    assert '"passed": false' in Path("sql/r.json").read_text()


@pytest.mark.parametrize(
    ("words", "exit_code", "said"),
    [
        ("inspect other.txt --baseline b.json", 2, "No query of this run is in the baseline"),
        ("inspect in --baseline none.json", 2, "--update-baseline"),
        ("inspect fell.txt other.txt --baseline b.json", 0, "Not in the baseline: other"),
        ("inspect other.txt --baseline b.json --update-baseline", 0, "Wrote b.json"),
        ("inspect hollow.json", 2, "no query to check"),
        ("inspect in --min-native nan", 2, "not a number"),
        ("inspect plain.log --engine comet", 2, "plain Spark"),
        ("inspect plain.log comet.log --engine comet --allow-incomplete", 1, "unchecked"),
        ("inspect plain.log --engine none", 0, "unchecked"),
        ("inspect fell.txt --engine none", 1, "Comet"),
        ("inspect comet.log --engine none", 1, "Comet"),
        ("inspect all-fell.log --engine none", 1, "Comet"),
        ("compare plain.log plain.log", 2, "It ran on plain Spark"),
        ("compare plain.log comet.log", 0, "gained"),
        ("compare comet.log plain.log --engine none", 1, "lost"),
    ],
)
def test_exit_codes(cli, words, exit_code, said):
    result = cli(*words.split())
    assert result.exit_code == exit_code
    assert said in (result.stderr if exit_code == 2 else result.stdout)


def test_the_settings_file_judges_a_saved_report_if_it_has_a_gate_setting(cli):
    cli("inspect", "fell.txt", "--config", "never.toml", "--format", "json:r.json")
    assert cli("inspect", "r.json").exit_code == 0
    assert cli("inspect", "r.json", "--config", "strict.toml").exit_code == 1


def test_nan_is_no_setting_either(cli):
    Path("aqe-audit.toml").write_text("min-native = nan")
    assert "min-native" in cli("inspect", "in").stderr


def test_a_baseline_of_the_first_release_gates_its_dated_table_as_before(cli):
    assert cli("inspect", "fell.txt", "--baseline", "b.json").exit_code == 0
    Path("worse.txt").write_text(FELL.replace("CometScan", "FileScan", 1))
    assert "1 scan" in cli("inspect", "worse.txt", "--baseline", "b.json", "-v").stdout


def test_after_an_update_tomorrows_table_matches(cli):
    assert cli("inspect", "fell.txt", *UPDATE).exit_code == 0
    assert Path("b.json").read_text().count('"identity"') == 1
    Path("tomorrow.txt").write_text(FELL.replace("20260301", "20260302"))
    result = cli("inspect", "tomorrow.txt", "--baseline", "b.json")
    assert (result.exit_code, "in the baseline" in result.stdout) == (0, True)
