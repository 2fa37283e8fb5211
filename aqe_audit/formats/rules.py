"""The rules and their remedies as reference text."""

from collections.abc import Iterator

from aqe_audit.engines import ENGINES, spark, with_faults
from aqe_audit.formats.phrases import flags
from aqe_audit.report import RULES


def remedies_of(rule: str) -> Iterator[tuple[str, str, str | None]]:
    """Each known remedy: where it applies, what to type, and what it gives up."""
    tables = [*((e.title, e.remedies) for e in ENGINES.values()), ("Any engine", spark.REMEDIES)]
    for title, remedies in tables:
        for known in remedies:
            if rule in known.cases:
                since = f" from {known.since}" if known.since else ""
                before = f" before {known.before}" if known.before else ""
                remedy = known.remedy
                for engine in ENGINES.values():
                    remedy = with_faults(remedy, engine, known.since)
                yield f"{title}{since}{before}", flags(remedy), remedy.gives_up


def render() -> str:
    """docs/rules.md."""
    lines = [
        "# Rules",
        "",
        "`aqe-audit rules RULE` prints the same. `scripts/make_docs.py` writes this page.",
    ]
    for rule in RULES.values():
        lines += ["", f"## {rule.name}", "", f"**{rule.severity.capitalize()}.** {rule.summary}"]
        lines += ["", rule.meaning, "", f"What to do: {rule.action}"]
        if remedies := list(remedies_of(rule.name)):
            lines += ["", "| For | Remedy | Trade-off |", "|---|---|---|"]
        for where, what, cost in remedies:
            lines.append(f"| {where} | {f'`{what}`' if '=' in what else what} | {cost or ''} |")
    return "\n".join(lines) + "\n"
