"""Plans in the forms that people bring them in, against the answers that come with them."""

import json
from pathlib import Path

import pytest

from aqe_audit.inspection import inspect
from aqe_audit.sources.text import read_plans

WRAPPED = Path(__file__).parent / "fixtures" / "wrapped"
EXPECTED = json.loads((WRAPPED / "expected.json").read_text())
PLANS = Path(__file__).parent / "sources" / "text" / "plans"
PLAN = (PLANS / "group-by.simple.txt").read_text()


@pytest.mark.parametrize("name", EXPECTED)
def test_each_gives_its_answer(name):
    report = inspect([str(WRAPPED / name)])
    verdicts = [entry.verdict for entry in report.queries if entry.kind == "query"]
    said = " ".join(f"{blocker.subject} {blocker.reason}" for blocker in report.blockers).lower()
    assert report.problems == ()
    assert next(iter(verdicts), None) == EXPECTED[name]["verdict"]
    assert len(verdicts) <= 1 or "eventlog" in name
    assert [word for word in EXPECTED[name]["blockers"] if word.lower() not in said] == []


@pytest.mark.parametrize("file", ["group-by.simple.txt", "group-by-aqe-off.formatted.txt"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('"CometSort" was not found in "', '" (Suite.scala:12)'),
        ("TestFailedException was thrown for '", "'"),
        ("Filter was not pushed in '", "'"),
        ("ComparisonFailure expected:<[", "]> but was another"),
        ("the plan was `", "`"),
        ("I get “", "”"),
        ("it's odd: x[1]] '", "'"),
        ("words " * 100 + "'", "'"),
    ],
)
def test_a_plan_may_start_after_other_text_and_a_quote_mark(file, before, after):
    plan = (PLANS / file).read_text().partition("\n")[2]
    (plain,), (quoted,) = (read_plans(t, "x") for t in (plan, f"{before}{plan.strip()}{after}\n"))
    assert quoted.outcome == "finished"
    assert [node.name for node in quoted.final.walk()] == [node.name for node in plain.final.walk()]


def test_a_quote_mark_in_a_roots_literal_starts_no_plan():
    text = "*(1) Project [concat(s#1,  'CometSort x) AS t#2]\n+- *(1) Range (0, 9, step=1)\n"
    assert read_plans(text, "x")[0].final.name == "Project"


def not_run(tmp_path, tree, reasons):
    path = tmp_path / "plan.txt"
    path.write_text(f"== Physical Plan ==\nAdaptiveSparkPlan isFinalPlan=false\n{tree}\n{reasons}")
    report = inspect([str(path)])
    assert [entry.verdict for entry in report.queries] == ["unchecked"]
    return [(blocker.subject, blocker.operators) for blocker in report.blockers]


def test_a_comet_plan_that_has_not_run_shows_its_blockers(tmp_path):
    tree = "+- CometColumnarExchange\n   +- Filter (k#1 > 1)\n      +- FileScan json [k#1]\n"
    assert not_run(tmp_path, tree, "") == [("JSON", 2)]


def test_a_photon_plan_without_a_native_node_shows_only_what_photon_blames(tmp_path):
    tree = "+- Coalesce 2\n   +- Filter (k#1 > 1)\n      +- FileScan parquet t[k#1]\n"
    reasons = (
        "== Photon Explanation ==\nUnsupported node: Coalesce.\nReference node:\n\tCoalesce 2\n"
    )
    assert not_run(tmp_path, tree, reasons) == [("Coalesce", 1)]
    assert not_run(tmp_path, tree, "") == []


def notebook(tmp_path, *cells):
    path = tmp_path / "sales.ipynb"
    path.write_text(json.dumps({"metadata": {}, "nbformat": 4, "cells": cells}, indent=1))
    return inspect([str(path)])


def code(*outputs):
    return {"cell_type": "code", "source": ["print('== Physical Plan ==')"], "outputs": outputs}


def names(report):
    assert report.problems == ()
    assert {entry.verdict for entry in report.queries if entry.kind == "query"} == {"regressed"}
    return [entry.name for entry in report.queries if entry.kind == "query"]


def test_each_printed_plan_is_read_once_and_named_by_its_cell(tmp_path):
    markup = f"<div class='ansiout'>{PLAN.replace('<', '&lt;')}</div>"
    report = notebook(
        tmp_path,
        {"cell_type": "markdown", "source": PLAN},
        code({"name": "stdout", "text": "SELECT 1\n"}),
        code(
            {"name": "stdout", "text": PLAN[:200]},
            {"name": "stderr", "text": "[Stage 1:>   (0 + 2) / 2]\r"},
            {"name": "stdout", "text": (PLAN[200:] + PLAN).splitlines(keepends=True)},
        ),
        code({"data": {"text/plain": [repr(PLAN)], "text/html": markup, "image/png": "AAAA"}}),
        code({"data": {"text/plain": "<IPython.HTML>", "text/html": [markup]}}),
        code({"evalue": PLAN, "traceback": [PLAN]}),
    )
    assert names(report) == [f"sales cell {number}" for number in (3, 3.2, 4, 5, 6)]
    assert report.queries[0].source.endswith("sales.ipynb cell 3")


def test_a_pasted_plan_is_read_if_no_cell_printed_one(tmp_path):
    report = notebook(tmp_path, code(), {"cell_type": "markdown", "source": f"```\n{PLAN}```"})
    assert names(report) == ["sales cell 2"]


def test_a_cells_warnings_are_read_as_a_driver_log(tmp_path):
    warnings = {"name": "stderr", "text": (WRAPPED / "rapids-driver.log").read_text()}
    report = notebook(tmp_path, code(warnings), code(warnings))
    assert [(blocker.subject, blocker.logged) for blocker in report.blockers] == [
        ("levenshtein", 4)
    ]


def test_a_notebook_without_a_plan_or_cut_short_is_refused(tmp_path):
    assert "No cell of" in notebook(tmp_path, code()).problems[0].message
    (tmp_path / "cut.ipynb").write_text((WRAPPED / "notebook.ipynb").read_text()[:-300])
    assert "not a complete notebook" in inspect([str(tmp_path / "cut.ipynb")]).problems[0].message


@pytest.mark.parametrize("prefix", ["file:", "file://", "FILE://localhost"])
@pytest.mark.parametrize("name", ["my plan.txt", "my%20plan.txt"])
def test_a_path_as_spark_prints_it_is_read_and_never_overwritten(cli, tmp_path, prefix, name):
    (tmp_path / "my plan.txt").write_text(PLAN)
    path = f"{prefix}{tmp_path}/{name}"
    assert cli("inspect", path).exit_code == 1
    assert cli("inspect", path, "--format", "json:my plan.txt").exit_code == 2
    assert (tmp_path / "my plan.txt").read_text() == PLAN
