"""`compare` and `matrix` on a terminal."""

from collections.abc import Iterator

from rich.text import Text

from aqe_audit.formats import phrases
from aqe_audit.formats.terminal.page import STYLES, Page, text_of
from aqe_audit.report import Entry
from aqe_audit.report.comparison import Change, Column, Comparison, Matrix
from aqe_audit.wording import counted, listed


def render_comparison(page: Page, comparison: Comparison, verbose: bool) -> None:
    changed = [change for change in comparison.changes if verbose or any(_differences(change))]
    for change in changed:
        before, after = change.before.coverage, change.after.coverage
        symbol = ("✘ ", "red") if change.lost else ("✔ ", "green")
        name = f"{change.name} [{change.stress}]" if change.stress else change.name
        shares = f"   {before.native}/{before.total} → {after.native}/{after.total} native"
        page.line(symbol, (name, "bold"), shares)
        for words, style in _differences(change):
            page.prose(words, style, indent=4)
        page.gap()
    for names, side in ((comparison.only_before, "before"), (comparison.only_after, "after")):
        if names:
            page.prose(f"Only {side}: {listed(names, 12)}.", "yellow")
    for problem in comparison.problems if comparison.exit_code != 2 else ():
        page.prose(f"? {problem.message}", "yellow")
    lost = sum(len(change.lost) for change in comparison.changes)
    gained = sum(len(change.gained) for change in comparison.changes)
    different = sum(any(_differences(change)) for change in comparison.changes)
    totals = f"{counted(len(comparison.changes), 'plan')} compared, {different:,} changed"
    page.prose(f"{totals}; {counted(lost, 'operator')} lost to Spark, {gained:,} gained.", "bold")


def _differences(change: Change) -> Iterator[tuple[str, str]]:
    kinds = (("lost", change.lost, "red"), ("gained", change.gained, "green"))
    for word, operators, style in (*kinds, ("join", change.joins, "")):
        yield from ((f"{word}: {operator.was} → {operator.now}", style) for operator in operators)
    deltas = {"shuffle": change.shuffles, "sort": change.sorts}
    for word, sign in (("fewer", -1), ("more", 1)):
        if parts := [counted(abs(n), noun) for noun, n in deltas.items() if n * sign > 0]:
            yield f"{listed(parts)} {word}", ""
    if others := [operator.now for operator in change.added if operator.family not in deltas]:
        yield f"new: {listed(others)}", ""


def render_matrix(page: Page, matrix: Matrix) -> None:
    cells = [
        {phrases.label(entry, column.report): entry for entry in phrases.queries(column.report)}
        for column in matrix.targets
    ]
    names = list(dict.fromkeys(name for column in cells for name in column))
    heads = [text_of((column.target, "bold")) for column in matrix.targets]
    rows = [[text_of(), *heads, text_of(("results", "bold"))]]
    for name in names:
        entries = [column.get(name) for column in cells]
        agreement = _agreement(matrix, next(filter(None, entries)).name)
        rows.append([text_of(name), *map(_cell, entries), agreement])
    page.table(rows)
    page.gap()
    for name in names:
        for change in _rule_changes(matrix, [column.get(name) for column in cells]):
            page.prose(f"{name}: {change}")
    page.gap()
    for column in matrix.targets:
        _losses(page, column, matrix.targets[0].target)
    endings = (
        "Every operator that is native on the first target is native on the others.",
        "The gate failed: an operator moved to Spark, or results differ.",
        "The matrix is incomplete.",
    )
    page.prose(endings[matrix.exit_code], "bold")


def _cell(entry: Entry | None) -> Text:
    if entry is None:
        return text_of(("not run", "dim"))
    final = entry.coverage.final
    share = f" {final.native}/{final.total}" if phrases.share(entry) else ""
    return text_of(
        (f"{phrases.SYMBOLS[entry.verdict]} {entry.verdict}", STYLES[entry.verdict]), share
    )


def _agreement(matrix: Matrix, name: str) -> Text:
    answers = [c.results_agree[name] for c in matrix.targets if name in c.results_agree]
    if False in answers:
        return text_of(("differ", "bold red"))
    return text_of("agree" if answers and all(answers) else ("unknown", "yellow"))


def _rule_changes(matrix: Matrix, entries: list[Entry | None]) -> Iterator[str]:
    """Where each finding appears and where it ends."""
    ran = [(c.target, e) for c, e in zip(matrix.targets, entries, strict=True) if e and e.complete]
    rules = [{f.rule for f in entry.findings if f.severity != "info"} for _, entry in ran]
    for rule in sorted(set().union(*rules)):
        turns = []
        for (target, entry), before, now in zip(ran[1:], rules, rules[1:], strict=False):
            if rule in now and rule not in before:
                turns.append(f"appears at {target}")
            elif rule in before and rule not in now:
                spark = entry.coverage.final.spark
                still = f", where {counted(spark, 'operator')} still run on Spark" if spark else ""
                turns.append(f"ends at {target}{still}")
        yield f"{rule} {' and '.join(turns) or 'is in every target that ran'}."


def _losses(page: Page, column: Column, first: str) -> None:
    for change in column.comparison.changes if column.comparison else ():
        if change.lost:
            lost = listed([operator.now for operator in change.lost])
            words = f"✘ {change.name}: native on {first}, on Spark on {column.target}: {lost}."
            page.prose(words, "red")
