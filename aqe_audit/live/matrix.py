"""One workload on several builds."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from aqe_audit.analysis import summarise
from aqe_audit.live.builds import resolve
from aqe_audit.live.experiments.same_result import Recorded, agree, record_result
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
    checksums: list[dict[str, Recorded | None]] = []
    for name, options in targets.items():
        problems, runner = Problems(), None
        checksums.append(results := {})
        with problems.collecting():
            session = new_session(options, progress)
            runner = Runner(session, statements, options, progress, problems, in_matrix=True)
            progress(f"Starting {session.build}")
            with session:
                for audited in runner.run():
                    entry, query = audited.entry, audited.query
                    if (
                        query
                        and entry.complete
                        and entry.kind == "query"
                        and entry.name not in results
                    ):
                        results[entry.name] = record_result(Side(session, query))
        report = replace(
            summarise(runner.report()) if runner else Report(), problems=problems.found
        )
        same = {query: agree(checksums[0].get(query), each) for query, each in results.items()}
        columns.append(Column(target=name, report=report, results_agree=same if columns else {}))
        if problems.interrupted:
            break
    return columns
