"""One workload on several builds."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from aqe_audit.analysis import summarise
from aqe_audit.live.builds import resolve
from aqe_audit.live.experiments.same_result import Recorded, gives_result, record_result
from aqe_audit.live.options import Options, Progress
from aqe_audit.live.problems import Problems
from aqe_audit.live.runner import Runner
from aqe_audit.live.session.results import Side
from aqe_audit.live.session.session import Session
from aqe_audit.live.workload.files import Statement
from aqe_audit.report import Report
from aqe_audit.report.comparison import Column


def _new_session(options: Options, progress: Progress) -> Session:
    return Session(resolve(options, progress))


def run_matrix(
    statements: Sequence[Statement],
    targets: Mapping[str, Options],
    progress: Progress,
    new_session: Callable[[Options, Progress], Session] = _new_session,
) -> list[Column]:
    """A column for each target, which the gate has not yet judged."""
    columns: list[Column] = []
    expected: dict[str, Recorded | str] = {}
    for name, options in targets.items():
        problems, runner = Problems(), None
        same: dict[str, bool | None] = {}
        with problems.collecting():
            session = new_session(options, progress)
            runner = Runner(session, statements, options, progress, problems, in_matrix=True)
            progress(f"Starting {session.build}")
            with session:
                for query_name, side in _queries(runner, session):
                    if not columns:
                        expected[query_name] = record_result(side)
                    else:
                        found = gives_result(side, expected.get(query_name, "it did not run"))
                        same[query_name] = None if isinstance(found, str) else found
        report = replace(
            summarise(runner.report()) if runner else Report(), problems=problems.found
        )
        columns.append(Column(target=name, report=report, results_agree=same))
        if problems.interrupted:
            break
    return columns


def _queries(runner: Runner, session: Session) -> Iterator[tuple[str, Side]]:
    """Run the workload, and give each query that can run again once, with its name."""
    seen = set()
    for audited in runner.run():
        entry = audited.entry
        if audited.query and entry.complete and entry.kind == "query" and entry.name not in seen:
            seen.add(entry.name)
            yield entry.name, Side(session, audited.query)
