from pathlib import Path

import pytest

from aqe_audit.decoding import decode
from aqe_audit.errors import AuditError
from aqe_audit.live.builds.properties import given_settings
from aqe_audit.live.options import Options
from aqe_audit.live.workload.files import read_workload
from aqe_audit.settings import load_settings
from aqe_audit.sources.streams import as_utf8

SAVED = {
    "utf-8": str.encode,
    "marked utf-8": lambda text: text.encode("utf-8-sig"),
    "marked utf-16-le": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "marked utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
}
PLAN = "== Physical Plan ==\nCometFilter [a#1], (a#1 = Müller)\n+- CometScan parquet t[a#1]\n"


@pytest.mark.parametrize("form", SAVED)
def test_text_is_the_same_however_it_was_saved(form):
    text = "-- Größe “5 €”\nSELECT '日'\n"
    for saved in (text, text.replace("\n", "\r\n"), text.replace("\n", "\r"), text + "\0" * 999):
        assert decode(SAVED[form](saved), "q.sql") == text


@pytest.mark.parametrize("form", SAVED)
def test_a_stream_becomes_utf8_wherever_its_chunks_end(form):
    data = SAVED[form]('{"Event": "é日"}\n')
    chunks = (data[at : at + 1] for at in range(len(data)))
    assert b"".join(as_utf8(chunks)).decode() == '{"Event": "é日"}\n'


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ("SELECT 'Müller';\r\n".encode() + "-- Größe\n".encode("cp1252"), 2),
        (b"\xef\xbb\xbf\n\n\xe9", 3),
        ("\n\n\n日".encode("utf-16")[:-1], 4),
        ("SELECT 1".encode("utf-16-le"), 1),
        ("SELECT 1".encode("utf-32"), 1),
    ],
)
def test_what_is_not_valid_is_refused_with_its_line(data, line):
    with pytest.raises(AuditError, match=rf"q.sql:{line}: .*\nSave it as UTF-8"):
        decode(data, "q.sql")


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("w.sql", "SELECT\n'é'", lambda: read_workload(Options(workloads=("w.sql",)))[0].sql),
        ("aqe-audit.toml", "[conf]\na = 'é'", lambda: load_settings().conf["a"]),
        ("pyproject.toml", "[tool.aqe-audit.conf]\na = 'é'", lambda: load_settings().conf["a"]),
        ("s.conf", "\na é", lambda: given_settings(Options(properties_file="s.conf"))["a"]),
    ],
)
def test_a_file_that_is_run_or_obeyed_is_never_guessed_at(cli, name, text, read):
    for save in SAVED.values():
        Path(name).write_bytes(save(text))
        assert "é" in read()
    Path(name).write_text(text, "cp1252")
    with pytest.raises(AuditError, match=f"{name}:2: this line is not valid UTF-8"):
        read()


def test_another_tools_pyproject_need_not_be_valid(cli):
    Path("pyproject.toml").write_text("[project]\nname = 'é'", "cp1252")
    assert load_settings().conf == {}


def test_a_plan_may_have_bad_bytes_and_a_report_or_a_baseline_may_not(cli):
    Path("Müller.txt").write_text(PLAN, "cp1252")
    outputs = ("--format", "json:report.json", "--baseline", "base.json", "--update-baseline")
    assert cli("inspect", "Müller.txt", *outputs).exit_code == 0
    for name, words in (("report.json", ()), ("base.json", ("Müller.txt", "--baseline"))):
        text = Path(name).read_text()
        for save in SAVED.values():
            Path(name).write_bytes(save(text))
            assert cli("inspect", *words, name).exit_code == 0
        Path(name).write_text(text, "cp1252", "replace")
        refused = cli("inspect", *words, name)
        assert refused.exit_code == 2 and "this line is not valid UTF-8" in refused.stderr
