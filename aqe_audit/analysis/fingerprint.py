"""Know a query again from one night to the next, whatever its literals and its engine."""

import hashlib
import re

from aqe_audit.analysis.plans.outline import Outline, PlanStep, Scope
from aqe_audit.analysis.plans.pairing import ADDED_FAMILIES
from aqe_audit.analysis.plans.relations import output, table_name
from aqe_audit.plan import Family

_FUNCTION = re.compile(r"[\[ ](?:partial_|merge_|finalmerge_)?([a-z_]+)\(")
_JOIN_TYPE = re.compile(r"\b(Inner|Cross|LeftSemi|LeftAnti|LeftOuter|RightOuter|FullOuter)\b")
_LITERAL = re.compile(r"(?<![A-Za-z_\d])\d[\d.:-]*")
_TABLE = re.compile(r"\b(?:scan|cache):[^(]*")
# `sales_20260301`, `sales2026_03_01`, `batch_17` and `tmp_9f86d081`, but not `t1` or `sales_v2`.
_RUN_NUMBER = re.compile(r"(?:_(?:\d+|(?=[a-f]*\d)[a-f\d]{8,})(?![^\W_])|\d{4,})+")
# Engines push filters into scans, and fuse or split the rest as they see fit.
_PHYSICAL = ADDED_FAMILIES | {Family.FILTER, Family.WINDOW_GROUP_LIMIT, Family.REUSE}


def fingerprints(plan: Outline) -> tuple[str, str]:
    """Digests of its tables, columns and logical operators: as they are, and with undated names."""
    main = _describe(plan.main)
    subqueries = {_describe(s) for s in plan.scopes[1:] if not _runtime_filter(s)}
    return _digest(main, subqueries), _digest(_undated(main), set(map(_undated, subqueries)))


def shape_of(plan: Outline) -> str:
    """Its logical operators and the columns that it reads. An edit changes only some of them."""
    scopes = (plan.main, *(scope for scope in plan.scopes[1:] if not _runtime_filter(scope)))
    steps = (step for scope in scopes for step in scope.operators)
    words: set[str] = set()
    for step in steps:
        if not step.inputs:
            words.update(_column_word(name) for name, _ in output(step))
        elif step.family not in _PHYSICAL:
            family, _, arguments = _word(step).removesuffix(")").partition("(")
            words.update(f"{family}({each})" for each in arguments.split(","))
    return " ".join(sorted({"_".join(word.split()) for word in words} - {""}))


def _column_word(name: str) -> str:
    """Spark names a computed column after its expression, whose literals may be secrets."""
    return name if name.isidentifier() else _digest(_LITERAL.sub("", name), set())


def undated(name: str) -> str:
    return _RUN_NUMBER.sub("#", name)


def _undated(description: str) -> str:
    return _TABLE.sub(lambda table: undated(table[0]), description)


def _digest(main: str, subqueries: set[str]) -> str:
    text = "\n".join([main, *sorted(subqueries)])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _runtime_filter(scope: Scope) -> bool:
    """Spark adds these subqueries by the size of the data, not by the query's text."""
    return "Broadcast" in scope.steps[0].node.name or any(
        "bloom_filter_agg" in step.node.detail[:1_000] for step in scope.steps
    )


def _describe(scope: Scope) -> str:
    words: list[str] = []
    for step in scope.steps:
        if step.kind.role in ("operator", "source") and step.family not in _PHYSICAL:
            word = _word(step)
            # A partial and a final step are one logical operator.
            if [word] != words[-1:]:
                words.append(word)
    return " ".join(words)


def _word(step: PlanStep) -> str:
    detail = step.node.detail[:4_000]
    if not step.inputs:
        return f"{step.family}:{table_name(step) or ''}({_columns(step)})"
    if step.family == Family.AGGREGATE:
        # Only the outermost calls: engines move the arguments into projections.
        functions = detail[detail.rfind("[") :]
        return f"aggregate({','.join(sorted(set(_outer_calls(functions))))})"
    if step.family == Family.JOIN:
        found = _JOIN_TYPE.search(detail)
        return f"join({found[1] if found else 'Inner'})"
    return step.family


def _columns(leaf: PlanStep) -> str:
    return ",".join(sorted(_LITERAL.sub("", name) for name, _ in output(leaf)))


def _outer_calls(text: str) -> list[str]:
    return [
        call[1]
        for call in _FUNCTION.finditer(text)
        if text.count("(", 0, call.start()) == text.count(")", 0, call.start())
    ]
