"""The commands that start Spark."""

from typing import Any

import click

from aqe_audit.cli import options


class _Run(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Tell `run -- ARGS`, which runs the settings file's job, from `run WORKLOADS`."""
        after = tuple(args[args.index("--") + 1 :]) if "--" in args else None
        words = list(args)
        rest = super().parse_args(ctx, args)
        ctx.params["words"] = words
        names_a_file = bool(after and after[0].endswith((".py", ".sql")))
        ctx.params["only_arguments"] = ctx.params.get("workloads") == after and not names_a_file
        return rest


@click.command(cls=_Run)
@click.argument("workloads", nargs=-1, type=click.Path(readable=False))
@options.build_options
@options.spark_options
@options.workload_options
@options.repeat_options
@options.proof_options
@options.gate_options
@options.output_options()
@options.common_options
@click.pass_context
def run(ctx: click.Context, /, **flags: Any) -> None:
    """Run a workload on Spark, and audit it. Its writes really happen.

    WORKLOADS are .sql files, folders of them, or one PySpark job: job.py -- ARGS.
    """
    from aqe_audit.cli import live

    ctx.exit(live.run(flags))


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@options.build_options
@options.spark_options
@options.timeout_option("The limit for the entire command.")
@options.gate_options
@options.output_options()
@options.common_options
@click.pass_context
def execute(ctx: click.Context, /, command: tuple[str, ...], **flags: Any) -> None:
    """Run any command once, and audit each Spark application that it starts.

    COMMAND is spark-submit app.jar, pytest, dbt run, mvn test or a shell script. Its writes
    really happen, and its output goes to standard error.
    """
    from aqe_audit.cli import live

    ctx.exit(live.execute(command, flags))


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--repeatable", is_flag=True, help="The command can safely run again and again.")
@click.option("--prepare", metavar="CMD", help="A shell command that resets data before each run.")
@click.option("--max-runs", type=click.IntRange(4), default=12, metavar="N", help="[default: 12]")
@options.try_option("Also try these settings, even if they can change results.")
@options.build_options
@options.spark_options
@click.option(
    "--allow-incomplete",
    is_flag=True,
    help="Give a verdict although some outputs were not compared.",
)
@options.timeout_option("The limit for each run.")
@options.output_options()
@options.common_options
@click.pass_context
def tune(ctx: click.Context, /, command: tuple[str, ...], **flags: Any) -> None:
    """Tell whether an engine makes a command faster, and with which settings.

    It runs the command many times, on plain Spark and on the engine, and compares what it wrote.
    Its writes really happen each time, so --repeatable or --prepare is needed.
    """
    from aqe_audit.cli import live

    ctx.exit(live.tune(command, flags))


@click.command()
@options.build_options
@options.spark_options
@options.repeat_options
@options.proof_options
@options.output_options()
@options.debug_option
@click.pass_context
def demo(ctx: click.Context, /, **flags: Any) -> None:
    """Show the cache-stage fallback on real Comet, from nothing."""
    from aqe_audit.cli import live

    ctx.exit(live.demo(flags))


@click.command()
@click.argument("workload", type=click.Path(readable=False))
@click.argument("names", metavar="TARGETS...", nargs=-1)
@options.spark_options
@options.workload_options
@options.repeat_options
@options.incomplete_option
@options.output_options()
@options.common_options
@click.pass_context
def matrix(ctx: click.Context, /, workload: str, names: tuple[str, ...], **flags: Any) -> None:
    """Run one workload on several builds.

    A target is SPARK/ENGINE, such as 3.5/comet:0.12.0, or a name from the settings file.
    Exits 1 if results differ, or a later target fails the gate with the first as its baseline.
    """
    from aqe_audit.cli import live

    ctx.exit(live.matrix(workload, names, flags))


@click.command()
@options.build_options
@options.spark_options
@options.common_options
def prepare(**flags: Any) -> None:
    """Fetch and build all that run needs, for CI caches and offline use."""
    from aqe_audit.cli import live

    live.prepare(flags)
