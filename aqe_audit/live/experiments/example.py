"""One input of an expression with both answers, small enough to paste into a bug report."""

import re
import tempfile
from collections.abc import Sequence

from aqe_audit.live.experiments.differing_rows import differing_pairs, shown_values
from aqe_audit.live.experiments.same_result import compare
from aqe_audit.live.session.query import Query
from aqe_audit.live.session.results import Difference, Runnable
from aqe_audit.live.worker.protocol import Described
from aqe_audit.redaction import SECRETS

_MOST_INPUTS, _LONGEST_VALUE = 512, 120

Input = Sequence[str]
"""The arguments of one call, as SQL literals."""


def example_of(difference: Difference, described: Described, engine: str) -> str | None:
    """None unless the expression goes wrong on that input alone, apart from the rest of the query.

    The difference's rows hold the expression's value, and then its arguments.
    """
    if difference.expected.runnable.part.is_aggregated or not described.arguments:
        return None
    inputs = _inputs(difference)
    with tempfile.TemporaryDirectory(dir=difference.found.runnable.session.scratch) as folder:
        alone = _Alone(difference, described, inputs, folder) if inputs else None
        found = alone.first_that_differs() if alone else None
    if found is None:
        return None
    values, shown = found
    runs = (shown.expected, shown.found)
    texts = iter(shown_values([run.result.sample[0].cells[0] for run in runs if run.result]))
    ours, theirs = (
        f"raises {run.error.name}" if run.error else f"returns {_hidden(next(texts), described)}"
        for run in runs
    )
    call = _call(described, [_hidden(value, described) for value in values])
    return f"{call}: Spark {ours}, {engine} {theirs}"


def _inputs(difference: Difference) -> list[Input]:
    if difference.symptom == "rows":
        rows = [row.cells[1:] for pair in differing_pairs(difference) for row in pair if row]
    else:
        arguments = difference.expected.runnable.reading(only_arguments=True).run()
        rows = [row.cells for row in arguments.rows.sample]
    inputs = dict.fromkeys(tuple(cell.text for cell in cells) for cells in rows)
    short = [each for each in inputs if max(map(len, each)) <= _LONGEST_VALUE]
    return list(short[:_MOST_INPUTS])


class _Alone:
    """The expression over a Parquet file of inputs. Over literals, Spark would compute it."""

    def __init__(
        self, difference: Difference, described: Described, inputs: Sequence[Input], folder: str
    ) -> None:
        self._difference, self._inputs = difference, inputs
        columns = [f"c{at}" for at in range(len(described.types))]
        rows = []
        for number, values in enumerate(inputs):
            casts = map("CAST({} AS {})".format, values, described.types)
            rows.append(f"({number}, {', '.join(casts)})")
        table = f"SELECT * FROM VALUES {', '.join(rows)} t(n, {', '.join(columns)})"
        write = f"INSERT OVERWRITE DIRECTORY 'file:{folder}/inputs' USING parquet {table}"
        difference.expected.runnable.session.execute(write)
        self._sql = f"SELECT {_call(described, columns)} FROM parquet.`file:{folder}/inputs`"

    def first_that_differs(self) -> tuple[Input, Difference] | None:
        """An error does not tell which row it came from, so the inputs are halved."""
        low, high = 0, len(self._inputs) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self._differs(low, middle) else (middle + 1, high)
        shown = self._differs(low, low)
        return (self._inputs[low], shown) if shown else None

    def _differs(self, low: int, high: int) -> Difference | None:
        runs = []
        for original in (self._difference.expected.runnable, self._difference.found.runnable):
            session, sql = original.session, f"{self._sql} WHERE n BETWEEN {low} AND {high}"
            settings = session.driver.comparing.settings(original.task)
            changed = {k: v for k, v in settings.items() if session.settings.get(k) != v}
            runs.append(Runnable(session, Query(sql, original.query.blank, settings=changed)).run())
        shown = compare(*runs).difference
        return shown if shown and shown.symptom == self._difference.symptom else None


def _call(described: Described, arguments: Sequence[str]) -> str:
    values = dict(zip(described.arguments, arguments, strict=True))
    names = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    call = re.sub(rf"(?<![\w.])({names})(?![\w(])", lambda found: values[found[1]], described.sql)
    return call[1:-1] if call.startswith("(") and call.endswith(")") else call


def _hidden(value: str, described: Described) -> str:
    """A value is a secret if the expression reads a column with the name of one."""
    return SECRETS.hide_settings({described.sql: value})[described.sql]
