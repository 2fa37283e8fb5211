"""Random edits to recorded plans: the gate fails if and only if one adds work on Spark."""

import random
import re
from functools import cache

import pytest
from msgspec.structs import replace

from aqe_audit.analysis import Collector
from aqe_audit.gate import baseline
from aqe_audit.gate.comparisons import judge_comparison
from aqe_audit.gate.judge import judge
from aqe_audit.gate.policy import Policy
from aqe_audit.plan import Node
from aqe_audit.report import Report
from aqe_audit.sources.eventlog import read_log
from tests.sources.logs import FIXTURES

LOGS = ["pairs/lakehouse-comet.zstd", "pairs/sql-comet.zstd", "logs/fallbacks.zstd"]
ON_SPARK = ["BatchEvalPython", "Project", "Filter", "Window", "Generate", "Sort", "HashAggregate"]
# Each has a cause of its own, which no scan or cache of the baseline excuses.
NEW_WORK = [
    ("BatchEvalPython", "[risk(x#99998)#99997], [pythonUDF0#99996]", ()),
    ("HashAggregate", "[kurtosis(x#99998)]", ("unsupported Spark aggregate function: kurtosis",)),
    ("Sample", "0.0, 0.5", ("Sample is not supported",)),
]
COLUMN = re.compile(r"\b([a-z_]+)#\d+")


@cache
def recorded(log):
    captures = read_log(FIXTURES.parent / log)
    finished = (c for c in captures if c.outcome == "finished" and c.initial and not c.caches_only)
    return [replace(c, named=False, named_after_action=False) for c in finished]


def audited(captures, file):
    """As statements of one file. Those without a name are called after their order."""
    collector = Collector()
    for line, capture in enumerate(captures, 1):
        name = capture.name if capture.named else f"{file}.{line}"
        place = {"name": name, "source": f"{file}.sql:{line}", "application_name": None}
        collector.add(replace(capture, **place, execution_id=None, application=None, stages=()))
    return Report(queries=collector.entries())


def rewritten(capture, change):
    def rebuilt(node):
        initial = node.initial and rebuilt(node.initial)
        return change(replace(node, children=tuple(map(rebuilt, node.children)), initial=initial))

    return replace(capture, final=rebuilt(capture.final), initial=rebuilt(capture.initial))


def with_text(capture, pattern, replacement):
    return rewritten(capture, lambda n: replace(n, detail=re.sub(pattern, replacement, n.detail)))


def harmless(captures, chance):
    """A column changes in every query, as it would in their shared caches."""
    details = (node.detail for capture in captures for node in capture.final.walk())
    names = sorted({name for detail in details for name in COLUMN.findall(detail)})
    renamed, extended = chance.choice(names), chance.choice(names)
    for capture in captures:
        capture = with_text(capture, rf"\b{renamed}#", "renamed#")
        capture = with_text(capture, rf"\b({extended}#\d+L?)(?=[,\]])", r"\1,added#99999")
        capture = with_text(capture, r"(?<=[<>=] )\d+", str(chance.randrange(100)))
        yield on_top(capture, "CometFilter") if chance.random() < 0.5 else capture


def on_top(capture, operator, detail="[x#99998]", reasons=()):
    def with_operator(plan):
        def above(node):
            if node.name != "AdaptiveSparkPlan":
                return replace(node, children=(above(node.children[0]),))
            return replace(node, children=(Node(operator, detail, node.children, reasons=reasons),))

        return above(plan)

    return replace(
        capture, final=with_operator(capture.final), initial=with_operator(capture.initial)
    )


def beyond_recognition(capture):
    def change(node):
        detail = COLUMN.sub(r"other_\g<0>", node.detail)
        return replace(node, detail=re.sub(r"table=\w+|/\w+\]", r"\g<0>_other", detail))

    return rewritten(capture, change)


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("seed", range(12))
def test_only_an_edit_that_adds_a_spark_operator_fails(log, seed):
    chance, captures = random.Random(seed), recorded(log)
    known = baseline.updated(None, audited(captures, "w"))
    edited = list(harmless(captures, chance))
    chance.shuffle(edited)
    file = chance.choice(["w", "renamed"])
    result = judge(audited(edited, file), Policy(), known)
    assert (result.gate.exit_code, result.gate.failures) == (0, ())
    assert {entry.baseline for entry in result.queries} <= {"same", "changed"}

    at = chance.randrange(len(edited))
    harmful = on_top(edited[at], chance.choice(ON_SPARK))
    if chance.random() < 0.3:
        harmful = beyond_recognition(on_top(edited[at], *chance.choice(NEW_WORK)))
    edited[at] = harmful
    assert judge(audited(edited, file), Policy(), known).gate.exit_code == 1


def into_a_cache(capture):
    """As CACHE TABLE AS, which no query reads."""

    def count(plan):
        return Node("Scan In-memory table moved", "[x#1]", (Node("InMemoryRelation", "", (plan,)),))

    return replace(
        capture, final=count(capture.final), initial=count(capture.initial), caches_only=True
    )


def only_reads_and_writes_on_spark(capture):
    (query, *_) = audited([capture], "w").queries
    kinds = {blocker.kind for blocker in query.blockers if not blocker.in_jvm}
    return query.verdict != "regressed" and kinds <= {"scan", "write", "cache"}


def renamed(capture, name="renamed"):
    return replace(capture, name=name, named=True)


# What takes the place of a query, given the query and its changed form.
EDITS = {
    "rename": lambda query, changed: [renamed(changed)],
    "move into a cache": lambda query, changed: [into_a_cache(changed)],
    "split": lambda query, changed: [
        on_top(replace(half, named=False), "CometFilter") for half in (query, changed)
    ],
    "add": lambda query, changed: [query, renamed(changed, "added")],
}


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("seed", [*range(6), 33, 106])
def test_new_work_fails_wherever_it_is_put(log, edit, seed):
    chance = random.Random(seed)
    captures = [
        renamed(capture, f"query-{number}") if chance.random() < 0.5 else capture
        for number, capture in enumerate(recorded(log))
    ]
    before = audited(captures, "w")
    known = baseline.updated(None, before)
    chance.shuffle(captures)
    query, *others = captures
    deleted = others.pop() if len(others) > 1 and chance.random() < 0.5 else None

    def exit_code(changed):
        after = audited([*others, *EDITS[edit](query, changed)], "w")
        code = judge(after, Policy(), known).gate.exit_code
        assert judge_comparison(before, after, Policy()).exit_code == code
        return code

    assert exit_code(on_top(query, *chance.choice(NEW_WORK))) == 1
    if edit in ("rename", "move into a cache"):
        assert exit_code(query) == 0
    elif deleted is None:
        # A second copy of a UDF or of an operator on Spark is new work too. Beside a deletion,
        # nothing tells a copy from an edit of the deleted query, so there is no one right answer.
        assert exit_code(query) == (0 if only_reads_and_writes_on_spark(query) else 1)
