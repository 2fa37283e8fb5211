"""A command that runs the user's code replaces no file but aqe-audit's own."""

from pathlib import Path

import pytest

from aqe_audit.formats import FORMATS
from tests.live.builds import comet_jar
from tests.live.test_command import audit  # noqa: F401
from tests.live.test_tune import runs, set_up, tune  # noqa: F401

ORDERS = '{"id": 1}\n'


@pytest.fixture
def execute(tune, cli, tmp_path):  # noqa: F811
    jar = comet_jar(tmp_path)
    return lambda spec, *words: cli("exec", "--jar", jar, f"--format={spec}", "--", *words)


@pytest.mark.parametrize(
    "command",
    [
        ("sh", "job.sh", "orders.json"),
        ("sh", "job.sh", "--input=orders.json"),
        ("sh", "-c", "sh job.sh orders.json"),
        ("sh", "job.sh"),
    ],
)
def test_the_data_of_a_command_is_refused_before_it_runs(execute, command):
    Path("orders.json").write_text(ORDERS)
    done = execute("json:orders.json", *command)
    assert (done.exit_code, runs(), Path("orders.json").read_text()) == (2, [], ORDERS)
    assert "orders.json" in done.stderr


@pytest.mark.parametrize("words", [("run", "w.sql"), ("run", "job.py"), ("demo",)])
def test_data_that_only_the_workload_names_is_refused(cli, words):
    Path("orders.json").write_text(ORDERS)
    done = cli(*words, "--format=json:orders.json")
    assert (done.exit_code, Path("orders.json").read_text()) == (2, ORDERS)
    assert "would replace orders.json" in done.stderr


def test_a_file_that_the_command_itself_writes_is_kept(execute):
    done = execute("json:out.json", "sh", "-c", "sh job.sh; echo rows > out.json")
    assert (done.exit_code, Path("out.json").read_text()) == (2, "rows\n")
    assert "would replace out.json" in done.stderr
    assert "1 query" in done.stdout


def test_a_report_that_the_command_reads_is_kept(execute):
    execute("json:report.json", "sh", "job.sh")
    assert execute("json:report.json", "sh", "job.sh", "report.json").exit_code == 2


@pytest.mark.parametrize("name", FORMATS)
def test_its_own_reports_are_replaced(execute, tune, name):  # noqa: F811
    (file := Path("report")).touch()
    spec = f"{name}:report"
    for command in (
        lambda: execute(spec, "false"),
        lambda: tune("--repeatable", "--max-runs=4", f"--format={spec}"),
        lambda: execute(spec, "sh", "job.sh"),
        lambda: execute(spec, "sh", "-c", "exit 3"),
    ):
        earlier = file.read_text()
        command()
        assert file.read_text() != earlier


@pytest.mark.parametrize(
    "edit",
    [
        lambda ours: "spark.executor.memory 8g\n",
        lambda ours: f"{ours}spark.executor.memory 8g\n",
        lambda ours: ours.replace("=4g", "=16g"),
        # Earlier releases wrote no checksum, so any of their files may have been added to.
        lambda ours: "".join(ours.splitlines(keepends=True)[:-1]),
    ],
    ids=["written", "added to", "changed", "of an earlier release"],
)
def test_a_settings_file_is_replaced_only_while_it_is_unchanged(execute, edit):
    for _ in range(2):
        assert execute("conf:comet.conf", "sh", "job.sh").exit_code == 0
    (file := Path("comet.conf")).write_text(edited := edit(file.read_text()))
    done = execute("conf:comet.conf", "sh", "job.sh")
    assert (done.exit_code, len(runs()), file.read_text()) == (2, 2, edited)


@pytest.mark.parametrize("ending", ["kill -INT $PPID; sleep 1", "touch stop"])
def test_a_tune_that_ends_early_leaves_the_settings_file_alone(execute, tune, ending):  # noqa: F811
    execute("conf:comet.conf", "sh", "job.sh")
    earlier = Path("comet.conf").read_text()
    set_up("converted", 10_000, then=ending)
    done = tune("--prepare=test ! -e stop", "--format=conf:comet.conf")
    assert (done.exit_code, Path("comet.conf").read_text()) == (2, earlier)
    assert "did not finish" in done.stderr


def test_a_log_that_a_file_descriptor_leads_to_is_added_to(execute):
    with Path("ci.log").open("a") as log:
        print("earlier steps", file=log, flush=True)
        assert execute(f"markdown:/dev/fd/{log.fileno()}", "sh", "job.sh").exit_code == 0
    assert Path("ci.log").read_text().startswith("earlier steps\n## ")
