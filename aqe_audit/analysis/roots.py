"""Why one node is on Spark of its own accord: from what the plan shows, and from its reasons."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec.structs import replace as replace_field

from aqe_audit.analysis.calls import called, only_nested, only_udf, python_udfs
from aqe_audit.analysis.facts import Facts
from aqe_audit.analysis.outline import PlanStep
from aqe_audit.analysis.relations import cache_label, file_format, table_name
from aqe_audit.engines import Engine, version_key
from aqe_audit.engines.functions import catalyst_class, is_built_in, is_internal, sql_name
from aqe_audit.engines.reasons import Statement, read_reasons
from aqe_audit.report import BlockerKind

_NOT_ROOTS = ("follows-input", "follows-consumer", "jvm-expression")
_PYTHON = re.compile("Python|InPandas|InArrow")
_EXPRESSION_SWITCH = re.compile(r"\.expression\.(\w+)")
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
    """Those that its reason names."""
    look_for: tuple[str, ...] = ()
    in_jvm: bool = False


class RootFinder:
    def __init__(self, facts: Facts, engine: Engine) -> None:
        self._facts = facts
        self._engine = engine
        self.has_reasons = any(step.node.reasons for step in facts.final.steps)
        self.inputs_explain = engine.needs_native_input or self.has_reasons
        """Whether an operator with no reason, above one on Spark, is there only for its input."""

    def of(self, step: PlanStep) -> tuple[Root, ...]:
        if step.kind.role == "source":
            return self._of_source(step)
        said = [each for each in self._statements(step) if each.meaning not in _NOT_ROOTS]
        if _PYTHON.search(step.kind.spark_name):
            return _python_udfs(step, said, read_reasons(step.node.hints, self._engine))
        named = [each for each in said if each.meaning != "operator"]
        if step.family == "scan" and not any(each.meaning == "setting" for each in named):
            return self._of_scan(step, said)
        # Once a cause is named, the rest only says that the operator holds it.
        roots = tuple(_root(step, each) for each in _spelled_out(step, named or said))
        return roots or self._lacking(step)

    def follows_consumer(self, step: PlanStep) -> bool:
        return any(each.meaning == "follows-consumer" for each in self._statements(step))

    def unknown(self, step: PlanStep) -> Root:
        return Root("unknown", _operator_name(step))

    def cache(self, scan: PlanStep, case: str) -> Root:
        table = cache_label(scan, self._engine) or "unnamed"
        # A cache stage has a reason even where the scan beneath it is the cause.
        stage = scan.through("cache-stage") if case == "cache-stage-fallback" else None
        nodes = (stage or scan, scan)
        reason = next((each.text for node in nodes for each in self._statements(node)), None)
        return Root("cache", table, reason, case, look_for=("InMemoryRelation", table))

    def with_reason(self, root: Root, steps: tuple[PlanStep, ...]) -> Root:
        """Add what the lowest of these steps says, if any says anything."""
        said = (each for step in reversed(steps) for each in self._statements(step))
        found = next((each for each in said if each.meaning not in _NOT_ROOTS), None)
        return replace(root, reason=found.text, settings=found.settings) if found else root

    def write(self, step: PlanStep, subject: str) -> Root:
        bare = Root("write", subject, case=f"write {subject}")
        root = self.with_reason(bare, (step,))
        # Comet names its setting for Parquet whatever the format.
        misleads = subject != "Parquet" and any("parquet" in key for key, _ in root.settings)
        return bare if misleads else root

    def _lacking(self, step: PlanStep) -> tuple[Root, ...]:
        name = step.kind.spark_name
        if name not in self._engine.lacks:
            return ()
        since, version = self._engine.lacks[name], self._facts.capture.environment.engine_version
        lacks = since is None or (version is not None and version_key(version) < version_key(since))
        return (Root("operator", name, look_for=(name,)),) if lacks else ()

    def _statements(self, step: PlanStep) -> tuple[Statement, ...]:
        """The initial plan can hold a reason that the final one lacks, and the reverse."""
        reasons = step.node.reasons
        planned = self._facts.initial.pairing.before.get(step) if self._facts.initial else None
        if not reasons and planned is not None and planned.node.name == step.node.name:
            reasons = planned.node.reasons
        return read_reasons(reasons, self._engine) if reasons else ()

    def _of_source(self, step: PlanStep) -> tuple[Root, ...]:
        if not self._engine.needs_native_input or step.family == "reuse":
            return ()
        if step.family == "cache":
            return (self.cache(step, "never-native-cache"),)
        words = step.node.name.split()
        name = re.split(r"\W", words[1] if words[0] == "Scan" and words[1:] else words[0])[0]
        if step.empty:
            root = Root("operator", "empty input", case="empty-input-fallback")
        else:
            name = name or "ExternalRDD"
            subject = "range" if step.family == "range" else name
            root = Root("operator", subject, case=f"source {name}", look_for=(name,))
        return (self.with_reason(root, (step,)),)

    def _of_scan(self, step: PlanStep, said: list[Statement]) -> tuple[Root, ...]:
        stored_as, table = file_format(step), table_name(step)
        look_for = (table,) if table else ()
        if stored_as in self._engine.unread_formats or any(e.meaning == "format" for e in said):
            reason = next((each.text for each in said), None)
            subject = stored_as or table or step.kind.spark_name
            return (Root("scan", subject, reason, f"scan {stored_as}", look_for=look_for),)
        named = [each for each in said if each.meaning == "scan"]
        subject = table or stored_as or step.kind.spark_name
        return tuple(
            Root("scan", each.subject or subject, each.text, "", each.settings, look_for)
            for each in named or said[-1:]
        )


def jvm_expressions(step: PlanStep, engine: Engine) -> tuple[Root, ...]:
    """Those that a native operator hands back to the JVM."""
    if not (step.kind.native and step.counted and step.node.hints):
        return ()
    hints = [h for h in read_reasons(step.node.hints, engine) if h.meaning == "jvm-expression"]
    # The engine also lists all that is inside such an expression, down to `add` for a `+`.
    detail = step.node.detail
    nested = only_nested(detail, {sql_name(hint.subject).lower() for hint in hints})

    def is_at_fault(name: str) -> bool:
        if is_built_in(name):
            return name.isidentifier() and not is_internal(name) and name not in nested
        return not detail or (name not in nested and name in called(detail))

    return tuple(
        replace(_function(step, hint), in_jvm=True)
        for hint in hints
        if hint.settings or is_at_fault(sql_name(hint.subject).lower())
    )


def _spelled_out(step: PlanStep, statements: list[Statement]) -> Iterator[Statement]:
    """A reason that fits several functions is about those that the operator calls."""
    named = {sql_name(said.subject) for said in statements}
    for said in statements:
        subjects = said.subject.split("|")
        if len(subjects) > 1:
            present = called(step.node.detail) | named
            subjects = [name for name in subjects if name in present] or [" or ".join(subjects)]
        yield from (replace_field(said, subject=subject) for subject in subjects)


def _root(step: PlanStep, said: Statement) -> Root:
    if said.meaning in ("expression", "scala-udf", "python-udf"):
        return _function(step, said)
    if said.meaning == "setting" or (said.meaning == "operator" and _is_switch(said)):
        key = said.subject or next((key for key, _ in said.settings), _operator_name(step))
        switched = _EXPRESSION_SWITCH.search(key)
        look_for = (switched[1],) if switched else ()
        return Root("setting", key, said.text, settings=said.settings, look_for=look_for)
    name = _operator_name(step)
    return Root("operator", name, said.text, f"operator {name}", said.settings, (name,))


def _is_switch(said: Statement) -> bool:
    return any(key.endswith(".enabled") for key, _ in said.settings)


def _function(step: PlanStep, said: Statement) -> Root:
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
    return Root("expression", name, said.text, "", said.settings, look_for)


def _python_udfs(
    step: PlanStep, said: list[Statement], hints: Sequence[Statement]
) -> tuple[Root, ...]:
    operator = step.kind.spark_name
    reason = said[-1].text if said else None
    settings = next((each.settings for each in (*said, *hints) if each.settings), ())
    return tuple(
        Root("python-udf", name, reason, operator, settings, (name,))
        for name in python_udfs(operator, step.node.detail) or [f"in {operator}"]
    )


def _operator_name(step: PlanStep) -> str:
    return step.kind.spark_name or step.node.name
