"""The documents of `compare` and `matrix`."""

from collections.abc import Iterator

from msgspec.structs import replace

from aqe_audit.analysis.time.against_spark import growth_text
from aqe_audit.formats import phrases
from aqe_audit.formats.document import against_spark, notes
from aqe_audit.formats.document.answer import OUTCOMES
from aqe_audit.formats.parts import (
    STATUSES,
    Detail,
    Document,
    Item,
    More,
    Part,
    Status,
    Table,
    Text,
    Tone,
    first_of,
    texts,
)
from aqe_audit.formats.times import duration
from aqe_audit.plan import Place
from aqe_audit.report import Entry, Problem, Verdict
from aqe_audit.report.comparison import Change, Column, Comparison, Matrix
from aqe_audit.wording import counted, listed

_SHOWN = 8
_LOOKS: dict[Verdict, tuple[str, Tone]] = {
    "regressed": ("✘", "bad"),
    "failed": ("✘", "bad"),
    "partial": ("◐", "warn"),
    "unchecked": ("?", "warn"),
    "native": ("✔", "good"),
}


def of_comparison(comparison: Comparison) -> Document:
    changes, code = comparison.changes, comparison.exit_code
    lost, gained = sum(len(c.lost) for c in changes), sum(len(c.gained) for c in changes)
    different = sum(any(_differences(change)) for change in changes)
    totals = (
        f"{counted(len(changes), 'plan')} compared, {different:,} changed; "
        f"{counted(lost, 'operator')} lost to Spark, {gained:,} gained."
    )
    summary = [
        *_failures(comparison),
        *texts(_without_partner(comparison), "warn"),
        Text(totals),
    ]
    parts = list(notes.not_audited(comparison.problems, code))
    if total := comparison.against_spark:
        summary += texts([against_spark.sentences(total, against_spark.named(changes))])
        parts.append(against_spark.section(total, against_spark.named(changes)))
    items = [_item(change, is_timed=total is not None) for change in changes]
    items.sort(key=lambda item: STATUSES.index(item.status))
    told = [any(isinstance(part, Text) for part in item.parts) for item in items]
    changed, rest = ([i for i, t in zip(items, told, strict=True) if t is x] for x in (True, False))
    parts += first_of(changed, _SHOWN, "plans that changed")
    parts += [More(counted(len(rest), "other plan" if changed else "plan"), rest)] if rest else []
    answer = _answer(comparison)
    return Document(command="compare", exit_code=code, answer=answer, summary=summary, parts=parts)


def _answer(comparison: Comparison) -> Text:
    outcome = OUTCOMES[comparison.exit_code]
    if worse := len(comparison.failures):
        verb = "has" if worse == 1 else "have"
        return Text(f"{outcome}: {counted(worse, 'query')} {verb} more work on Spark.", "bad")
    if comparison.exit_code:
        return Text(f"{outcome}.", "bad")
    if unpaired := len(comparison.only_before) + len(comparison.only_after):
        why = f"{counted(unpaired, 'query')} had no partner in the other run"
        return Text(f"{outcome}, but {why}.", "warn")
    return Text(f"{outcome}.", "good")


def _failures(comparison: Comparison) -> list[Text]:
    others = len(comparison.failures[_SHOWN:])
    return texts([*comparison.failures[:_SHOWN], f"And {others:,} more." if others else ""], "bad")


def _without_partner(comparison: Comparison) -> Iterator[str]:
    for names, side in ((comparison.only_before, "before"), (comparison.only_after, "after")):
        if names:
            yield f"Only {side}, so in no figure here: {listed(names, 12)}."


def _item(change: Change, *, is_timed: bool = False) -> Item:
    before, after = change.before, change.after
    shares = (f"{side.coverage.native}/{side.coverage.total}" for side in (before, after))
    durations = [duration(s.duration_ms) for s in (before, after) if s.duration_ms is not None]
    status: Status = "fails" if change.fails_gate else "warning" if change.lost else "passes"
    differences = list(_differences(change))
    # Against plain Spark nearly every operator changes.
    parts: list[Part] = [Detail(differences)] if is_timed and status == "passes" else [*differences]
    if change.against_spark and change.against_spark.grew:
        parts.append(Text(growth_text(change.against_spark.grew), "warn"))
        status = "info" if status == "passes" else status
    return Item(
        kind="compare",
        title=f"{change.name} [{change.stress}]" if change.stress else change.name,
        status=status,
        where=change.source if Place.parse(change.source) else "",
        facts=[f"{' → '.join(shares)} native", " → ".join(durations) if durations[1:] else ""],
        parts=parts,
        places=[change.source],
    )


def _differences(change: Change) -> Iterator[Text]:
    yield from (Text(f"lost: {op.was} → {op.now}", "bad") for op in change.lost)
    more = change.after.coverage.spark - change.before.coverage.spark
    if more > 0 and not change.lost:
        yield Text(f"{counted(more, 'more operator')} on Spark", "warn")
    yield from (Text(f"gained: {op.was} → {op.now}", "good") for op in change.gained)
    yield from (Text(f"join: {op.was} → {op.now}") for op in change.joins)
    deltas = {"shuffle": change.shuffles, "sort": change.sorts}
    for word, sign in (("fewer", -1), ("more", 1)):
        if parts := [counted(abs(n), noun) for noun, n in deltas.items() if n * sign > 0]:
            yield Text(f"{listed(parts)} {word}")
    if others := [operator.now for operator in change.added if operator.family not in deltas]:
        yield Text(f"new: {listed(others)}")


def of_matrix(matrix: Matrix) -> Document:
    columns = [
        {phrases.label(entry, column.report): entry for entry in phrases.queries(column.report)}
        for column in matrix.targets
    ]
    rows, turns = [], []
    for name in dict.fromkeys(name for column in columns for name in column):
        entries = [column.get(name) for column in columns]
        first = next(filter(None, entries))
        rows.append([Text(name), *map(_cell, entries), _agreement(matrix, first.name)])
        turns += texts(f"{name}: {turn}" for turn in _rule_changes(matrix, entries))
    items = [item for column in matrix.targets for item in _against_the_first(matrix, column)]
    problems = [
        Problem(f"{column.target}: {problem.message}", problem.next_step)
        for column in matrix.targets
        for problem in (*column.report.problems, *map(Problem, column.report.gate.blockers))
    ]
    endings = (
        "no query has more work on Spark than on the first target",
        "a query has more work on Spark than on the first target, or results differ",
        "not every target could be compared with the first",
    )
    code = matrix.exit_code
    return Document(
        command="matrix",
        exit_code=code,
        answer=Text(f"{OUTCOMES[code]}: {endings[code]}.", "bad" if code else "good"),
        summary=[
            replace(failure, text=f"{column.target}: {failure.text}")
            for column in matrix.targets
            if column.comparison
            for failure in _failures(column.comparison)
        ],
        parts=[
            *notes.not_audited(problems, code),
            Table(["Query", *(column.target for column in matrix.targets), "Results"], rows),
            *first_of([item for item in items if item.status != "passes"], _SHOWN, "plans"),
            *first_of(turns, 2 * _SHOWN, "findings"),
            Detail([item for item in items if item.status == "passes"]),
        ],
    )


def _against_the_first(matrix: Matrix, column: Column) -> Iterator[Item]:
    for change in column.comparison.changes if column.comparison else ():
        item = _item(change)
        yield replace(item, kind="matrix", title=f"{item.title} on {column.target}")
    differs = Text(f"Its result differs from that on {matrix.targets[0].target}.")
    for name in (name for name, agrees in column.results_agree.items() if agrees is False):
        title = f"result of {name} on {column.target}"
        yield Item(kind="matrix", title=title, status="fails", parts=[differs])


def _cell(entry: Entry | None) -> Text:
    if entry is None:
        return Text("not run", "quiet")
    final = entry.coverage.final
    share = f" {final.native}/{final.total}" if phrases.share(entry) else ""
    symbol, tone = _LOOKS[entry.verdict]
    return Text(f"{symbol} {entry.verdict}{share}", tone)


def _agreement(matrix: Matrix, name: str) -> Text:
    answers = [c.results_agree[name] for c in matrix.targets if name in c.results_agree]
    if False in answers:
        return Text("differ", "bad")
    return Text("agree") if answers and all(answers) else Text("unknown", "warn")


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
