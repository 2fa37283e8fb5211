"""A root cause, and how one statement of an engine's becomes one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec.structs import replace as replace_field

from aqe_audit.analysis.blockers.calls import called, nested_calls, only_udf, python_udfs
from aqe_audit.analysis.plans.outline import PlanStep
from aqe_audit.engines import Engine
from aqe_audit.engines.functions import catalyst_class, is_built_in, is_internal, sql_name
from aqe_audit.engines.reasons import StatedReason, read_reasons
from aqe_audit.report import BlockerKind

_EXPRESSION_SWITCH = re.compile(r"\.expression\.(\w+)")
# Expressions that print without brackets, so the text doesn't show what they are nested in.
_KEYWORDS = {"if", "when", "case", "casewhen", "and", "or", "not", "in"}
_REPLACEMENTS = ("gettimestamp", "invoke", "staticinvoke", "tryeval")
_JVM_UDFS = re.compile(r"scalaudf|scalaudaf|scalaaggregator|hive\w+ud\w+|udf", re.IGNORECASE)


@dataclass(frozen=True)
class Root:
    """A blocker as one node shows it."""

    kind: BlockerKind
    subject: str
    reason: str | None = None
    case: str = ""
    """What to look its remedies up by, in the engine's table."""
    settings: tuple[tuple[str, str], ...] = ()
    """The settings that the engine's reason names."""
    look_for: tuple[str, ...] = ()
    in_jvm: bool = False


def jvm_expressions(step: PlanStep, engine: Engine) -> tuple[Root, ...]:
    """The expressions that a native operator hands back to the JVM."""
    if not (step.kind.native and step.counted and step.node.hints):
        return ()
    hints = [h for h in read_reasons(step.node.hints, engine) if h.meaning == "jvm-expression"]
    # The engine also lists every subexpression, even `add` for a `+`. Keep only the outermost.
    detail = step.node.detail
    nested = nested_calls(detail, {sql_name(hint.subject).lower() for hint in hints})

    with_setting = {sql_name(hint.subject).lower() for hint in hints if hint.settings}

    def adds_one(name: str) -> bool:
        if name in with_setting or (name in _KEYWORDS and len(hints) > 1):
            return False
        if is_built_in(name):
            return name.isidentifier() and not is_internal(name) and name not in nested
        return not detail or (name not in nested and name in called(detail))

    named = [h for h in hints if h.settings or adds_one(sql_name(h.subject).lower())]
    # Spark replaces some functions with expressions of its own, and the engine names only those.
    named = named or [hint for hint in hints if hint.subject in _REPLACEMENTS][:1]
    return tuple(replace(_function(step, hint), in_jvm=True) for hint in named)


def per_function(step: PlanStep, statements: list[StatedReason]) -> Iterator[StatedReason]:
    """Narrow a subject such as `upper|lower` to the functions that the operator really calls."""
    named = {sql_name(said.subject) for said in statements}
    for said in statements:
        subjects = said.subject.split("|")
        if len(subjects) > 1:
            present = called(step.node.detail) | named
            subjects = [name for name in subjects if name in present] or [" or ".join(subjects)]
        yield from (replace_field(said, subject=subject) for subject in subjects)


def root_of(step: PlanStep, said: StatedReason) -> Root:
    if said.meaning in ("expression", "scala-udf", "python-udf"):
        return _function(step, said)
    if said.meaning == "setting" or (said.meaning == "operator" and _is_switch(said)):
        key = said.subject or next((key for key, _ in said.settings), operator_name(step))
        switched = _EXPRESSION_SWITCH.search(key)
        look_for = (switched[1],) if switched else ()
        return Root("setting", key, said.text, f"setting {key}", said.settings, look_for)
    name = said.subject or operator_name(step)
    return Root("operator", name, said.text, f"operator {name}", said.settings, (name,))


def _is_switch(said: StatedReason) -> bool:
    return any(key.endswith(".enabled") for key, _ in said.settings)


def _function(step: PlanStep, said: StatedReason) -> Root:
    name = sql_name(said.subject)
    if said.meaning == "python-udf":
        return Root("python-udf", said.subject, said.text, look_for=(said.subject,))
    if _JVM_UDFS.fullmatch(said.subject):
        udf = only_udf(step.node.detail)
        subject = udf if udf and udf != "UDF" else "without a name"
        return Root("scala-udf", subject, said.text, "", said.settings, (udf or "ScalaUDF",))
    is_udf = said.meaning == "jvm-expression" and not said.settings and not is_built_in(name)
    if is_udf or said.meaning == "scala-udf":
        return Root("scala-udf", said.subject, said.text, "", said.settings, (said.subject,))
    look_for = tuple(dict.fromkeys((catalyst_class(said.subject), name)))
    return Root("expression", name, said.text, f"function {name}", said.settings, look_for)


def python_roots(
    step: PlanStep, said: list[StatedReason], hints: Sequence[StatedReason]
) -> tuple[Root, ...]:
    operator = step.kind.spark_name
    reason = said[-1].text if said else None
    settings = next((each.settings for each in (*said, *hints) if each.settings), ())
    named = [each.subject for each in said if each.meaning == "python-udf"]
    return tuple(
        Root("python-udf", name, reason, operator, settings, (name,))
        for name in python_udfs(operator, step.node.detail) or named or [f"in {operator}"]
    )


def operator_name(step: PlanStep) -> str:
    return step.kind.spark_name or step.node.name
