import json

import pytest

from aqe_audit.sources.text import read_plans
from tests.sources.text.samples import read_one, sample, shape, verdicts


def on_each_line(template):
    return lambda text: "".join(
        template.format(number, line) + "\n" for number, line in enumerate(text.splitlines(), 5)
    )


def in_table(text):
    border = "+" + "-" * 40 + "+\n"
    return f"{border}|plan      |\n{border}|{text}|\n{border}"


def with_tabs(width):
    def convert(line):
        rest = line.lstrip(" ")
        tabs, spaces = divmod(len(line) - len(rest), width)
        return "\t" * tabs + " " * spaces + rest

    return lambda text: "\n".join(map(convert, text.split("\n")))


PASTES = {
    "log prefix": on_each_line("25/01/02 10:00:{:02} INFO Job: {}"),
    "padded logger": on_each_line("2025-01-02T10:00:00.{}Z  INFO [main] a.Job   : {}"),
    "airflow": on_each_line("[2025-01-02, 10:00:{} UTC] {{subprocess.py:93}} INFO - {}"),
    "compose": on_each_line("driver-1  | {1}"),
    "line numbers": on_each_line("{:6}\t{}"),
    "quote": on_each_line("> {1}"),
    "quote in a quote": on_each_line("> > {1}"),
    "comment": on_each_line("# {1}"),
    "shifted": on_each_line("    {1}"),
    "shifted by three": on_each_line("   {1}"),
    "shifted by a tab": on_each_line("\t{1}"),
    "trailing blanks": on_each_line("{1}  \t"),
    "double spaced": on_each_line("{1}\n"),
    "coloured": on_each_line("\x1b[32m{1}\x1b[0m"),
    "boxed": on_each_line("| {1} |"),
    "first line prefix": lambda text: "25/01/02 10:00:00 INFO Job: Plan: " + text,
    "fenced": lambda text: f"Here it is:\n```text\n{text}```\nAny idea?\n",
    "quoted fence": lambda text: on_each_line("> {1}")(f"```\n{text}```\n"),
    "prose": lambda text: f"Project status\n- one\n+ two\n\n{text}\nFilter that, HashAggregate!\n",
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "stripped": str.strip,
    "tabs of 4": with_tabs(4),
    "tabs of 8": with_tabs(8),
    "repr": lambda text: f"[Row(plan={text!r})]",
    "json": lambda text: json.dumps({"plan": text}),
    "gson": lambda text: json.dumps(text).replace("=", "\\u003d"),
    "json twice": lambda text: json.dumps(json.dumps(text)),
    "show": lambda text: in_table(text.replace("\n", "\\n")),
    "table": in_table,
}


@pytest.mark.parametrize("paste", PASTES)
@pytest.mark.parametrize(
    "name",
    [
        "scalar-subquery.simple",
        "scalar-subquery.formatted",
        "multi-line-cache.simple",
        "extended",
        "indented",
    ],
)
def test_a_pasted_plan_reads_like_the_clean_one(name, paste):
    capture = read_one(PASTES[paste](sample(name)))
    assert capture.note is None
    assert shape(capture.final) == shape(read_one(sample(name)).final)


def test_a_log_line_inside_a_tree_is_passed_over():
    lines = sample("group-by.simple").splitlines(keepends=True)
    lines.insert(6, "25/01/02 10:00:00 WARN BlockManager: Block rdd_1 already exists\n")
    assert shape(read_one("".join(lines)).final) == shape(read_one(sample("group-by.simple")).final)


@pytest.mark.parametrize("name", ["group-by.simple", "group-by.formatted"])
@pytest.mark.parametrize("lost", [1, 2])
def test_the_heading_and_the_adaptive_root_may_be_left_out(name, lost):
    assert verdicts(sample(name).split("\n", lost)[lost]) == ["regressed"]


def test_the_logical_plans_of_an_extended_explain_are_passed_over():
    logical = "".join(
        f"== {kind} Logical Plan ==\nk: bigint\nAggregate [k#1]\n+- Range (0, 9)\n\n"
        for kind in ("Parsed", "Analyzed", "Optimized")
    )
    assert verdicts(logical + sample("group-by.simple")) == ["regressed"]


def test_several_plans_are_named_and_located():
    first, second = sample("group-by.formatted"), sample("group-by-aqe-off.simple")
    captures = read_plans(first + second + first, "dir/q.txt")
    starts = [1, 1 + first.count("\n"), 1 + (first + second).count("\n")]
    assert [capture.name for capture in captures] == ["q", "q.2", "q.3"]
    assert [capture.source for capture in captures] == [f"dir/q.txt:{line}" for line in starts]
    assert read_plans(second, "-")[0].name == "stdin"


INITIAL = "CometHashAggregate [k#1]\n+- CometInMemoryTableScan Scan t [k#1]\n"
FINAL = """HashAggregate(keys=[k#1])
+- TableCacheQueryStage 0
   +- CometInMemoryTableScan Scan t [k#1]
"""


@pytest.mark.parametrize(
    "caption", ["{} plan:", "**{} Plan**", "### {} plan", "== {} Plan ==", "And the {} plan is:"]
)
@pytest.mark.parametrize("order", [1, -1])
def test_captions_pair_two_plans_in_either_order(caption, order):
    parts = [f"{caption.format('Initial')}\n\n{INITIAL}", f"{caption.format('Final')}\n{FINAL}"]
    capture = read_one("\n".join(parts[::order]))
    assert capture.outcome == "finished"
    assert (capture.initial.name, capture.final.name) == ("CometHashAggregate", "HashAggregate")


def test_a_captioned_plan_may_be_a_complete_explain():
    before = "== Physical Plan ==\nAdaptiveSparkPlan isFinalPlan=false\n+- CometScan t [k#1]\n"
    capture = read_one(f"Initial plan:\n{before}\nFinal plan:\n{sample('group-by.simple')}")
    assert (capture.outcome, capture.initial.name) == ("finished", "CometScan t")
