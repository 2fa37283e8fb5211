"""From the probes' plans to the tables: which operator or function each fallback is due to."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import probes

from aqe_audit.analysis.forecast.data_types import type_name
from aqe_audit.analysis.forecast.expressions import ELEMENT, SAME, Expressions, derived_types
from aqe_audit.analysis.forecast.needs import AFTER_SPARK, CUT, FOREIGN, PYTHON, Needs
from aqe_audit.analysis.plans.outline import Outline, PlanStep
from aqe_audit.engines import DEFAULT_ENGINE
from aqe_audit.engines.reasons import read_reasons
from aqe_audit.engines.support import (
    ANY_NUMBER,
    ANY_TYPE,
    COMPUTED,
    IN_JVM,
    NATIVE,
    ON_SPARK,
    UNKNOWN,
    Need,
    Table,
    any_constant,
)
from aqe_audit.plan import Family
from aqe_audit.plan.info import PlanInfo, to_node
from aqe_audit.sources.text import parse_plan

_GIVEN_RETURN_TYPES = {
    # Spark puts these around other calls, so no probe's result shows their type.
    "UnscaledValue": "bigint",
    "MakeDecimal": "decimal(18)",
    "CheckOverflow": "decimal",
    "knownfloatingpointnormalized": SAME,
    "normalizenanandzero": SAME,
    "knownnotnull": SAME,
    "knownnullable": SAME,
    "readSidePadding": "string",
    "gettimestamp": "timestamp",
    "stringsplitsql": "array<string>",
    "if": ANY_TYPE,
    # These depend on more of their arguments than the probes vary.
    "coalesce": SAME,
    "element_at": ELEMENT,
    "flatten": ELEMENT,
    "approx_percentile": ANY_TYPE,
    "percentile_approx": ANY_TYPE,
    "from_json": ANY_TYPE,
    "map_values": f"array<{ANY_TYPE}>",
    "transform": f"array<{ANY_TYPE}>",
}
_PARTICULARS = re.compile(
    # Comet 0.12 spells one of its reasons out, letter by letter.
    r"^(?:.?, ){5}.*|#\d+L?|@[0-9a-f]+| *For more information, refer to the Comet [\w ]+ \(\S+\)\.?"
)
_SAME_ON_EVERY_PROBE = ("follows-input", "follows-consumer", "nothing")


Fact = tuple[str, str]
"""A need's name, and one of its arguments. With the empty argument it is the function itself."""


@dataclass
class Trial:
    sql: str
    needs: list[Need]
    merges: list[Need]
    engine: list[PlanStep]
    """The operators and sources of the engine's plan, the lowest first."""
    logged: str
    """What Comet wrote to its log."""

    @property
    def hints(self) -> str:
        """What Comet says of the expressions that it hands to the JVM."""
        said = {_PARTICULARS.sub("", hint) for step in self.engine for hint in step.node.hints}
        return "\n".join(sorted(said))

    @property
    def refused(self) -> PlanStep | None:
        on_spark = [s for s in self.engine if not s.kind.native and s.family != Family.REUSE]
        # A broadcast, or a partial aggregate, can stay on Spark for the operator above it.
        told = (s for s in on_spark if _words(s.node.reasons) or not s.inputs)
        return next(told, on_spark[-1] if on_spark else None)


def tables(plans: Path) -> dict[str, object]:
    records = [json.loads(line) for line in plans.read_text().splitlines()]
    usual_mode = records[0]["probe"][2]
    records = [record for record in records if "error" not in record]
    returns = _return_types(records)
    usual, other = (
        {json.dumps(r["probe"][:2]): _trial(r, returns) for r in records if r["probe"][2] == mode}
        for mode in (usual_mode, not usual_mode)
    )
    by_mode = {usual_mode: _answers(list(usual.values()))}
    # Only the probes that ANSI mode can affect are planned in both modes.
    before, after = (_answers([trials[key] for key in other]) for trials in (usual, other))
    changes = {fact: answer for fact, answer in after.items() if answer != before.get(fact)}
    by_mode[not usual_mode] = by_mode[usual_mode] | changes
    answers, without_ansi = (_compact(by_mode[ansi]) for ansi in (True, False))
    return {
        "answers": answers,
        "answers_without_ansi": {
            name: found for name, found in without_ansi.items() if found != answers.get(name)
        },
        "return_types": returns,
    }


def _needs(record: dict, returns: Table) -> dict[PlanStep, list[Need]]:
    plan = Outline(to_node(msgspec.convert(record["plain"], PlanInfo)), None)
    needs = Needs(record["printed"], record["probe"][1], Expressions(returns))
    return needs.of(plan)


def _trial(record: dict, returns: Table) -> Trial:
    needs = dict.fromkeys(need for its in _needs(record, returns).values() for need in its)
    needs.pop(CUT, None)
    steps = Outline(parse_plan("== Physical Plan ==\n" + record["engine"]), DEFAULT_ENGINE).steps
    lowest_first = [s for s in reversed(steps) if s.kind.role in ("operator", "source")]
    merges = [need for need in needs if AFTER_SPARK in need.name]
    others = [need for need in needs if need not in merges]
    return Trial(record["probe"][0], others, merges, lowest_first, record["logged"])


def _return_types(records: Iterable[dict]) -> Table:
    """The type of a probe's only column is that of its outermost call.

    Each probe allows several descriptions of that type. One that all the probes of a function
    allow is kept under the function's name, and otherwise one for each type of argument.
    """
    allowed = defaultdict[str, list[list[str]]](list)
    for record in records:
        plain = re.fullmatch(r"SELECT \w+\([^()]*\) FROM t( GROUP BY c_int)?", record["probe"][0])
        if not plain:
            continue
        (top, needs), *_ = reversed(_needs(record, _GIVEN_RETURN_TYPES).items())
        calls = [need for need in needs[1:] if need != CUT]
        if top.family == Family.AGGREGATE:
            merges = (need for need in needs if AFTER_SPARK in need.name)
            calls = [need._replace(name=need.name.removesuffix(AFTER_SPARK)) for need in merges]
        is_rewritten = top.family == Family.AGGREGATE and "Unscaled" in top.node.detail
        if not calls or is_rewritten or top.family not in (Family.PROJECT, Family.AGGREGATE):
            continue
        call, kind = calls[-1], re.sub(r"^struct<.*?\):(?=[a-z][^ ]*$)|>$", "", record["returns"])
        if re.fullmatch(r"\w+", call.name) and not re.search(r"[ `]", kind):
            ways = _descriptions(kind, call)
            # A decimal's precision is often not known.
            kinds = {
                k
                for first in call.types[:1]
                for k in (first, re.sub("(?<=^decimal) .*", "", first))
            }
            for name in (call.name, *(f"{call.name} of {kind}" for kind in kinds)):
                allowed[name].append(ways)
    found = {
        name: next((way for way in each[0] if all(way in ways for ways in each)), None)
        for name, each in allowed.items()
    }
    needed = {
        name: way
        for name, way in found.items()
        if way and (" of " not in name or found[name.split(" of ")[0]] in (None, ANY_NUMBER))
    }
    return dict(sorted((needed | _GIVEN_RETURN_TYPES).items()))


def _descriptions(returned: str, call: Need) -> list[str]:
    """The ways to describe the type that this call returned, the best first."""
    # Only a type that is derived from the argument's keeps a precision, or a struct's fields.
    plain = re.sub(r"\(.*?\)|(?<=struct)<.*?>(?=>*$)", "", returned)
    derived = [
        way
        for kind in probes.TYPES.values()
        if (type_name(kind),) == call.types[:1]
        for way, its in derived_types(kind).items()
        if its == returned
    ]
    ways = [plain, *derived] if plain == returned and "<" not in plain else [*derived, plain]
    return ways + [ANY_NUMBER] * (plain in probes.NUMBERS)


def _words(reasons: Iterable[str]) -> str:
    said = read_reasons(tuple(_PARTICULARS.sub("", each) for each in reasons), DEFAULT_ENGINE)
    return ", ".join(dict.fromkeys(s.text for s in said if s.meaning not in _SAME_ON_EVERY_PROBE))


def _facts(need: Need, by_value: bool = False) -> list[Fact]:
    arguments = need.arguments if by_value else map(any_constant, need.arguments)
    return [(need.name, argument) for argument in ("", *arguments)]


def _answers(trials: list[Trial]) -> dict[Fact, str]:
    """Comet runs a function if each of its arguments passes, so each gets an answer of its own."""
    merges = [trial for trial in trials if " FROM j" in trial.sql and len(trial.merges) == 1]
    # Where Spark folded the call to a constant, the probe says nothing of its function.
    folded = [Need("Scan Parquet"), Need("Project")]
    trials = [t for t in trials if " FROM j" not in t.sql and (t.needs != folded or not t.refused)]
    clean = [need for t in trials if not t.refused and not t.hints for need in t.needs]
    clean += (trial.merges[0] for trial in merges if trial.engine[-1].kind.native)
    for trial in (t for t in trials if all(s.kind.native for s in t.engine if not s.inputs)):
        clean += _of_scans(trial)
    blame = Blame(clean, trials)
    # These are refused whatever their input, and so also above the first operator on Spark.
    for step in (step for trial in trials for step in trial.engine if step.inputs):
        name, words = step.kind.spark_name, _words(step.node.reasons)
        if re.match(rf"{name} is not supported|Native support for operator {name}Exec", words):
            if step.family == Family.PYTHON:
                name, words = PYTHON, ""
            blame.answers.setdefault((name, ""), ON_SPARK + words)
    blame.explain([(t.needs, t.hints) for t in trials if t.hints and not t.refused], IN_JVM)
    refused = [
        (_suspects(t), _words((*t.refused.node.reasons, t.logged))) for t in trials if t.refused
    ]
    refused += [(trial.merges, "") for trial in merges if not trial.engine[-1].kind.native]
    blame.explain(refused, ON_SPARK)
    return blame.result()


def _suspects(trial: Trial) -> list[Need]:
    """If Comet refuses the scan, it does not look at the expressions above it."""
    return _of_scans(trial) if trial.refused.family == Family.SCAN else trial.needs


def _of_scans(trial: Trial) -> list[Need]:
    return [
        n for n in trial.needs if re.search(r"Scan|Parquet|^spark.*(files|parquet)|source", n.name)
    ]


class Blame:
    """Finds, for each probe that was not native, the arguments that explain it."""

    def __init__(self, clean: list[Need], trials: list[Trial]) -> None:
        self.answers = {fact: NATIVE for need in clean for fact in _facts(need)}
        # A data source is refused for its format, and the words name the format.
        self._passed = {*self.answers, (FOREIGN, "")}
        self._values = {fact for need in clean for fact in _facts(need, by_value=True)}
        self._by_value: set[Fact] = set()
        self._uses = Counter(name for trial in trials for name in {n.name for n in trial.needs})

    def explain(self, failures: list[tuple[list[Need], str]], outcome: str) -> None:
        """The probes with the fewest possible causes come first, and then explain others."""
        blamed = []
        for needs, words in sorted(failures, key=self._difficulty):
            explained = [need for need in needs if self._is_blamed(need, outcome)]
            blamed.append(need := explained[-1] if explained else self._culprit(needs, words))
            new = self._new(need)
            if outcome == ON_SPARK and words and new[1:] and not new[0][1] and not explained[1:]:
                # The function is never native, and the words can depend on its argument.
                self.answers.setdefault(new[1], outcome + words)
            if not explained:
                self._blame(need, outcome + words)
        self._passed |= {fact for need in blamed for fact in _facts(need)}

    def _is_blamed(self, need: Need, outcome: str) -> bool:
        facts = (*_facts(need), *_facts(need, by_value=True))
        return any(self.answers.get(fact, "").startswith(outcome) for fact in facts)

    def _blame(self, need: Need, answer: str) -> None:
        """Only the first argument that is new gets the answer. The others stay untried."""
        name, argument = (self._new(need) or self._new_values(need) or [(need.name, None)])[0]
        if argument is None:
            # It was native in another probe, so it depends on more than a plan's text shows.
            print(f"Not explained: {name} {need.arguments}: {answer[:200]}")
            (name, argument), answer = _facts(need, by_value=True)[-1], UNKNOWN
        # Comet also lists the probe's other functions, which a user's query need not have.
        own = re.escape(name.lower())
        self.answers[name, argument] = re.sub(rf"(?<=dispatcher: ).*\b({own})\b.*", r"\1", answer)
        # An empty string is a case of its own, and says nothing of other values.
        if " = " in argument and not argument.endswith(" = "):
            self._by_value.add((name, any_constant(argument)))

    def result(self) -> dict[Fact, str]:
        """Where the value of a constant matters, only the values that were tried have an answer."""
        native = {f: NATIVE for f in self._values if (f[0], any_constant(f[1])) in self._by_value}
        return native | {f: answer for f, answer in self.answers.items() if f not in self._by_value}

    def _new(self, need: Need) -> list[Fact]:
        """A type that the plan doesn't show, as in a lambda, is never taken for the cause."""
        facts = (fact for fact in _facts(need) if fact not in self._passed)
        return [fact for fact in facts if not fact[1].endswith((ANY_TYPE, ANY_NUMBER))]

    def _new_values(self, need: Need) -> list[Fact]:
        return [f for f in _facts(need, by_value=True) if " = " in f[1] and f not in self._values]

    def _difficulty(self, failure: tuple[list[Need], str]) -> tuple[int, ...]:
        needs, words = failure
        new, values = (sum(len(of(n)) for n in needs) for of in (self._new, self._new_values))
        return new, values, not words, len(words)

    def _culprit(self, needs: list[Need], words: str) -> Need:
        def likelihood(need: Need) -> tuple[int, ...]:
            """With something new; named in the reason; never native; in few other probes."""
            named = re.search(rf"(?i)(?<!\w){re.escape(need.name)}(Exec|\(|,| is not|$)", words)
            return (
                bool(self._new(need)),
                bool(self._new(need) or self._new_values(need)),
                not self._new(need) and bool(need.arguments),
                bool(named),
                (need.name, "") not in self._passed,
                not any(need.name.startswith(f"{n.name} ") for n in needs if self._new(n)),
                -self._uses[need.name],
            )

        # Of equals the outermost call is taken, which comes last.
        return max(reversed(needs), key=likelihood)


def _compact(answers: Mapping[Fact, str]) -> Table:
    grouped = defaultdict[str, dict[str, list[str]]](dict)
    minding = {n for (n, its), a in answers.items() if its.endswith(COMPUTED) and a != NATIVE}
    for (name, argument), answer in sorted(answers.items()):
        adds_nothing = argument and answer != NATIVE and answer == answers.get((name, ""))
        if not adds_nothing and (name in minding or not argument.endswith(COMPUTED)):
            grouped[name].setdefault(answer, []).append(argument)
    return {
        n: next(iter(each)) if [*each.values()] == [[""]] else each for n, each in grouped.items()
    }


def as_text(data: Mapping[str, object]) -> str:
    """JSON with one line for each name, so that two versions can be compared with diff."""

    def printed(value: object) -> str:
        if not isinstance(value, dict):
            return json.dumps(value)
        lines = (f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in value.items())
        return "{\n" + ",\n".join(lines) + "\n }"

    return "{\n" + ",\n".join(f' "{key}": {printed(each)}' for key, each in data.items()) + "\n}\n"
