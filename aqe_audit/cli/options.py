"""Options that several commands share. A value of None or () means: not given."""

import math
import shlex
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from aqe_audit.formats import ALL_FORMATS

F = TypeVar("F", bound=Callable[..., Any])


class _Range(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        # No comparison with NaN is true, so click finds it inside every range.
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def pairs(ctx: click.Context, option: click.Parameter, values: Iterable[str]) -> dict[str, str]:
    split = [value.partition("=") for value in values]
    if not all(key.strip() and equals for key, equals, _ in split):
        # The value is not repeated: it may be a secret.
        raise click.BadParameter(f"write it as {option.metavar}.")
    return {key.strip(): value for key, _, value in split}


def _commas(ctx: click.Context, option: click.Parameter, values: Iterable[str]) -> tuple[str, ...]:
    return tuple(item for value in values for item in value.split(",") if item)


def _candidates(
    ctx: click.Context, option: click.Parameter, values: Iterable[str]
) -> tuple[dict[str, str], ...]:
    try:
        words = [[word for word in shlex.split(text) if word != "--conf"] for text in values]
    except ValueError:
        words = [[]]
    return tuple(pairs(ctx, option, each or [""]) for each in words)


def _remember_debug(ctx: click.Context, option: click.Parameter, value: bool) -> None:
    ctx.meta["debug"] = ctx.meta.get("debug") or value


def _flag(name: str, text: str) -> Callable[[F], F]:
    return click.option(name, is_flag=True, default=None, help=text)


def _list(name: str, metavar: str, text: str) -> Callable[[F], F]:
    return click.option(name, multiple=True, metavar=metavar, callback=_commas, help=text)


def timeout_option(text: str) -> Callable[[F], F]:
    seconds = _Range(0, 1e6, min_open=True)
    return click.option("--timeout", type=seconds, metavar="SECONDS", help=text)


def try_option(text: str) -> Callable[[F], F]:
    return click.option(
        "--try", "tries", multiple=True, callback=_candidates, metavar="'K=V K2=V2'", help=text
    )


debug_option = click.option(
    "--debug",
    is_flag=True,
    expose_value=False,
    callback=_remember_debug,
    help="Add the traceback to an error.",
)
common_options = _together(
    click.option(
        "--config", type=click.Path(dir_okay=False), help="The settings file, if not the nearest."
    ),
    debug_option,
)
build_options = _together(
    click.option(
        "--engine",
        metavar="NAME[:VERSION]",
        help="comet, gluten, rapids, auron or none. By default the one that your Spark settings "
        "load, else the newest Comet.",
    ),
    click.option("--jar", type=click.Path(), help="The engine's jar, instead of a published one."),
    click.option("--spark", metavar="VERSION", help="3.5, 4.1 or 4.1.3; installed if need be."),
)
spark_options = _together(
    click.option(
        "--conf", multiple=True, metavar="KEY=VALUE", callback=pairs, help="A Spark setting."
    ),
    click.option("--properties-file", type=click.Path(), help="A file of Spark settings."),
    click.option("--master", metavar="URL", help="Spark's master.  [default: local[*]]"),
    _list("--jars", "A,B", "More jars, as in spark-submit."),
    _list("--packages", "G:A:V", "Maven packages, as in spark-submit."),
    _list("--py-files", "A,B", "Python files, as in spark-submit."),
    click.option("--repository", metavar="URL", help="A Maven mirror to download from."),
    _flag("--offline", "Download nothing."),
)
workload_options = _together(
    click.option("--setup", multiple=True, type=click.Path(), help="SQL to run first, unaudited."),
    click.option(
        "--table",
        "tables",
        multiple=True,
        metavar="NAME=PATH",
        callback=pairs,
        help="Make files a temporary view.",
    ),
    _list("--cache", "NAME", "Cache a table before the workload."),
    _flag("--no-write", "Audit the query beneath each write, and write nothing."),
    timeout_option("The limit for each statement, or for an entire job."),
)
repeat_options = _together(
    _flag("--cold-warm", "Run each query that reads a cache on empty and on filled caches."),
    _flag("--stress", "Run each join again as sort-merge, split for skew, and switched."),
)
proof_options = _together(
    _flag("--prove", "Run each blocker's remedies, and recommend settings."),
    try_option("Also try these settings as a remedy."),
    _flag("--time", "Also time the remedies, or with --against-spark the queries and caches."),
    _flag("--against-spark", "Also run each query on plain Spark, and compare the answers."),
)
incomplete_option = _flag("--allow-incomplete", "Skip what cannot be checked, and check the rest.")
gate_options = _together(
    click.option(
        "--fail-on",
        type=click.Choice(["error", "warning", "never"]),
        help="The lowest severity that fails.  [default: error]",
    ),
    click.option(
        "--min-native",
        type=_Range(0, 100),
        metavar="PERCENT",
        help="Fail if a smaller share of operators is native.",
    ),
    click.option(
        "--min-native-time",
        type=_Range(0, 100),
        metavar="PERCENT",
        help="Fail if a smaller share of task time is native.",
    ),
    click.option("--baseline", type=click.Path(dir_okay=False), help="The accepted findings."),
    _flag("--update-baseline", "Accept this run's findings into the baseline."),
    incomplete_option,
)


def output_options() -> Callable[[F], F]:
    return _together(
        click.option(
            "--format",
            multiple=True,
            metavar="FORMAT[:PATH]",
            help=f"{', '.join(ALL_FORMATS)}. Repeatable; without a path, standard output.",
        ),
        click.option("-v", "--verbose", is_flag=True, help="Show every finding and full plans."),
    )
