"""The commands that read what already ran."""

import re
from datetime import datetime, timedelta
from typing import Any

import click

from aqe_audit.cli import options

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _moment(ctx: click.Context, option: click.Parameter, value: str | None) -> datetime | None:
    try:
        if value is not None and (ago := re.fullmatch(r"(\d+)\s*([mhdw])", value)):
            return datetime.now() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        return None if value is None else datetime.fromisoformat(value)
    except (ValueError, OverflowError):
        raise click.BadParameter("write it as 12h, 2d, 2026-03-01 or 2026-03-01T22:00.") from None


def _engine_name(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
    from aqe_audit.engines import ENGINES, NO_ENGINE

    name = value and value.partition(":")[0].lower()
    if name not in (None, NO_ENGINE, *ENGINES):
        raise click.BadParameter(f"choose from {', '.join([*ENGINES, NO_ENGINE])}.")
    return name


_engine_option = click.option(
    "--engine",
    metavar="NAME",
    callback=_engine_name,
    help="The engine, if a plan doesn't show it: comet, gluten, rapids, auron, photon or none.",
)


_paths = click.argument(
    "paths", nargs=-1, required=True, type=click.Path(allow_dash=True, readable=False)
)
_since_option = click.option(
    "--since", metavar="WHEN", callback=_moment, help="Only logs since: 12h, 2026-03-01."
)
_top_option = click.option(
    "--top", type=click.IntRange(1), metavar="N", help="List only the N costliest."
)


@click.command()
@_paths
@click.option(
    "--engine", metavar="NAME[:VERSION]", help="comet:1.2.0 or comet:0.12.0. By default the newest."
)
@_since_option
@_top_option
@options.output_options()
@options.debug_option
@click.pass_context
def forecast(ctx: click.Context, /, paths: tuple[str, ...], **flags: Any) -> None:
    """Say from plain Spark's event logs which jobs would gain from Comet.

    PATHS are files, folders or URLs. It needs no Spark, and is no gate: it exits 0 if it
    forecast a query, else 2.
    """
    from aqe_audit import inspection
    from aqe_audit.cli.gating import files_in
    from aqe_audit.cli.output import Outputs, complain, complain_of

    outputs = Outputs(flags["format"], flags["verbose"], flags["top"], inputs=files_in(paths))
    report = inspection.forecast(paths, engine=flags["engine"], since=flags["since"])
    outputs.write(report)
    if report.gate.exit_code:
        complain_of(report.problems)
        complain("There is no finished query of plain Spark to forecast.")
    ctx.exit(report.gate.exit_code)


@click.command()
@_paths
@_engine_option
@_since_option
@_top_option
@options.gate_options
@options.output_options()
@options.common_options
@click.pass_context
def inspect(ctx: click.Context, /, **flags: Any) -> None:
    """Audit event logs, plans, notebooks and driver logs, without Spark.

    PATHS are files, folders, URLs, or - for standard input.
    """
    from aqe_audit import inspection
    from aqe_audit.analysis.time.ranking import rank
    from aqe_audit.cli.gating import Gate, settings_from

    gate = Gate(settings_from(flags).overridden({"engine": flags["engine"] or ""}), flags)
    report = inspection.inspect(flags["paths"], engine=flags["engine"], since=flags["since"])
    if not gate.keeps_answer(report):
        report = gate.judged(rank(report))
    ctx.exit(gate.finish(report))


@click.command()
@click.argument("before", type=click.Path(allow_dash=True, readable=False))
@click.argument("after", type=click.Path(allow_dash=True, readable=False))
@_engine_option
@options.incomplete_option
@options.output_options()
@options.debug_option
@click.pass_context
def compare(ctx: click.Context, /, before: str, after: str, **flags: Any) -> None:
    """Say what changed between any two things that inspect reads.

    Exits as the gate would on AFTER, with BEFORE as its baseline. If one event log is of
    plain Spark and the other of an engine, it also compares their times.
    """
    from aqe_audit import inspection
    from aqe_audit.cli.gating import files_in
    from aqe_audit.cli.output import Outputs, complain_of
    from aqe_audit.gate.comparisons import judge_comparison
    from aqe_audit.settings import Settings

    outputs = Outputs(flags["format"], flags["verbose"], inputs=files_in([before, after]))
    earlier, later = (
        inspection.inspect([path], engine=flags["engine"]) for path in (before, after)
    )
    result = judge_comparison(earlier, later, Settings().overridden(flags).policy())
    outputs.write(result)
    if result.exit_code == 2:
        complain_of(result.problems)
    ctx.exit(result.exit_code)
