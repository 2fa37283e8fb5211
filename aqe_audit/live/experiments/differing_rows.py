"""Show a few of the rows that only one of two sessions returns."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

from aqe_audit.errors import AuditError
from aqe_audit.live.experiments.row_pairing import unmatched_rows
from aqe_audit.live.session.results import Difference
from aqe_audit.live.worker.protocol import ResultCell, ResultRow
from aqe_audit.redaction import SECRETS
from aqe_audit.wording import shortened

_ROWS_SHOWN, _COLUMNS_SHOWN, _VALUE_LENGTH = 3, 6, 60
_LABELS = ("Only on plain Spark: ", "Only with the engine:")
_TYPE_SUFFIX = re.compile(r"(?<=\d)(BD|[LDSY])$")

Pair = tuple[ResultRow | None, ResultRow | None]


def differing_rows(difference: Difference) -> list[str]:
    """Lines of text. Of many columns, they show those that differ."""
    names = [column.name for column in difference.expected.rows.columns]
    others = (at for at in range(len(names)) if at not in difference.columns)
    columns = sorted([*difference.columns, *others][:_COLUMNS_SHOWN])
    return [line for pair in differing_pairs(difference) for line in _lines(pair, names, columns)]


def differing_pairs(difference: Difference) -> Iterator[Pair]:
    """Each row beside the most similar one of the other side."""
    ours, theirs = difference.only_expected, difference.only_found
    runs, changed = (difference.expected, difference.found), frozenset(difference.columns)
    if not runs[0].rows.is_whole and 0 < len(changed) < len(runs[0].rows.columns):
        # Placed by the columns that agree, a row and its counterpart are in the same bucket.
        with suppress(AuditError):
            left = unmatched_rows(*(e.runnable.reading(not_placed=changed).run() for e in runs))
            ours, theirs = (left.expected, left.found) if left.expected else (ours, theirs)
    waiting = list(theirs)
    for row in ours[:_ROWS_SHOWN]:
        scores = [_similarity(row, other) for other in waiting]
        yield row, waiting.pop(scores.index(max(scores))) if waiting else None
    yield from ((None, row) for row in waiting[: max(_ROWS_SHOWN - len(ours), 0)])


def _similarity(one: ResultRow, other: ResultRow) -> int:
    return sum(a.text == b.text for a, b in zip(one.cells, other.cells, strict=True))


def shown_values(cells: Sequence[ResultCell]) -> list[str]:
    """The values of one column on each side. Where two differ and print alike, their bytes."""
    texts = [_TYPE_SUFFIX.sub("", cell.text) for cell in cells]
    if len({cell.bytes for cell in cells}) > len(set(map(_as_seen, texts))):
        return [f"X'{cell.bytes.upper()}'" for cell in cells]
    return texts


def _as_seen(text: str) -> str:
    return "".join(filter(str.isprintable, unicodedata.normalize("NFKC", text)))


def _lines(pair: Pair, names: Sequence[str], columns: Sequence[int]) -> Iterator[str]:
    rows = [(label, row) for label, row in zip(_LABELS, pair, strict=True) if row]
    cells = [_cut(names[at], [row.cells[at] for _, row in rows]) for at in columns]
    more = ", …" if len(columns) < len(names) else ""
    for number, (label, row) in enumerate(rows):
        copies = f" (×{row.copies:,})" if row.copies > 1 else ""
        yield f"{label} {', '.join(each[number] for each in cells)}{more}{copies}"


def _cut(name: str, cells: Sequence[ResultCell]) -> list[str]:
    """A long value is cut around the place where the two differ."""
    # Secrets are hidden here, because later a value has no column and may be cut at both ends.
    texts = [SECRETS.hide_settings({name: text})[name] for text in shown_values(cells)]
    letters = enumerate(zip(*texts, strict=False))
    same = next((place for place, both in letters if len({*both}) > 1), 0)
    start = same - _VALUE_LENGTH // 2 if same >= _VALUE_LENGTH else 0
    before = f"{shortened(name, _VALUE_LENGTH)}={'…' if start else ''}"
    return [before + shortened(text[start:], _VALUE_LENGTH) for text in texts]
