"""With Spark's I/O encryption on, nothing is launched or advised that writes readable files."""

import json
from pathlib import Path

import javaproperties
import pytest

from aqe_audit.analysis import audit_capture
from aqe_audit.live.session import launch
from aqe_audit.live.session.rollout import settings_to_roll_out
from aqe_audit.plan import Environment
from tests.live.builds import build, comet_jar
from tests.live.test_command import audit  # noqa: F401
from tests.live.test_tune import set_up, tune  # noqa: F401
from tests.plans import capture, chain, n, rules, scan
from tests.sources import logs

ON = {"spark.io.encryption.enabled": "true"}
SAFE = {
    "spark.comet.shuffle.enabled": "false",
    "spark.comet.exec.shuffle.enabled": "false",
    "spark.comet.exec.sort.enabled": "false",
    "spark.comet.exec.aggregate.enabled": "false",
    "spark.comet.exec.sortMergeJoin.enabled": "false",
    "spark.comet.maxTempDirectorySize": "0",
}


@pytest.mark.parametrize(("value", "is_on"), [("true", True), (" TRUE", True), ("false", False)])
def test_a_session_is_launched_without_what_would_write_them(tmp_path, value, is_on):
    made = build(tmp_path, dict.fromkeys(ON, value))
    launched = launch.spark_settings(made, tmp_path)
    assert {key: launched[key] for key in SAFE if key in launched} == (SAFE if is_on else {})


def test_the_users_own_setting_is_audited_as_it_is_but_not_rolled_out(tmp_path):
    made = build(tmp_path, ON | {"spark.comet.exec.shuffle.enabled": "true"})
    assert launch.spark_settings(made, tmp_path)["spark.comet.exec.shuffle.enabled"] == "true"
    assert settings_to_roll_out(made).items() >= (ON | SAFE).items()


def test_tune_hands_out_the_settings_if_only_the_command_turns_encryption_on(tune):  # noqa: F811
    set_up("plain", 20_000, settings=ON)
    assert tune("--repeatable", "--format=conf:comet.conf").exit_code == 0
    assert javaproperties.loads(Path("comet.conf").read_text()).items() >= (ON | SAFE).items()


def test_the_file_keeps_what_spark_defaults_turned_on(tune, cli, tmp_path, monkeypatch):  # noqa: F811
    kept = ON | {
        "spark.authenticate": "true",
        "spark.master": "local[1]",
        "spark.sql.sources.partitionOverwriteMode": "dynamic",
    }
    others = {"spark.authenticate.secret": "hunter22"}
    Path("spark-defaults.conf").write_text(javaproperties.dumps(kept | others))
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    flags = ("--jar", comet_jar(tmp_path), "--conf=spark.sql.shuffle.partitions=1", "--format=conf")
    saved = javaproperties.loads(cli("exec", *flags, "--", "sh", "job.sh").stdout)
    assert saved.items() >= (kept | SAFE).items()
    assert saved.keys().isdisjoint([*others, "spark.sql.shuffle.partitions"])


@pytest.mark.parametrize(
    ("operator", "settings", "fails"),
    [
        ("CometExchange", ON, True),
        ("CometColumnarExchange", ON, True),
        ("CometTakeOrderedAndProject", ON, True),
        ("CometSort", ON, True),
        ("CometSort", ON | {"spark.comet.maxTempDirectorySize": "0"}, False),
        ("CometFilter", ON, False),
        ("Exchange", ON, False),
        ("CometExchange", {}, False),
    ],
)
def test_a_log_that_ran_with_both_has_an_error(cli, operator, settings, fails):
    plan = logs.chain(operator, logs.SCAN)
    logs.write(
        Path("log"), logs.log(logs.query(0, "q", plan, plan), settings=logs.COMET | settings)
    )
    done = cli("inspect", "log", "--format=json")
    (query,) = json.loads(done.stdout)["queries"]
    errors = [each for each in query["findings"] if each["severity"] == "error"]
    found = [(each["rule"], each["remedies"][0]["settings"]) for each in errors]
    assert (done.exit_code, found) == ((1, [("unencrypted-files", SAFE)]) if fails else (0, []))


def test_a_query_that_failed_has_the_error_too():
    plan = chain("CometExchange", scan("t", "k#1"))
    failed = audit_capture(capture(plan, plan, settings=ON, outcome="failed"))
    assert rules(failed) == ["unencrypted-files"]


@pytest.mark.parametrize(
    "reason",
    [
        "Comet shuffle is not enabled: spark.comet.exec.shuffle.enabled is not enabled",
        "Comet shuffle is disabled because spark.shuffle.manager is not set to CometShuffleManager",
    ],
)
def test_no_remedy_turns_comets_shuffle_back_on(reason):
    def advised(settings):
        plan = n("Exchange", scan("t", "k#1"), reasons=(reason,))
        (blocker,) = audit_capture(capture(plan, plan, settings=settings)).blockers
        return [remedy.settings for remedy in blocker.remedies]

    assert (any(advised({})), advised(ON)) == (True, [{}])


def test_glutens_shuffle_has_the_error_too():
    plan = chain("ColumnarExchange", n("ScanTransformer parquet db.t|[k#1]"))
    gluten = Environment("3.5.5", "gluten", "1.7.0")
    assert rules(audit_capture(capture(plan, plan, settings=ON, environment=gluten))) == [
        "unencrypted-files"
    ]


def test_a_limit_that_needs_comets_shuffle_is_explained_by_the_encryption():
    plan = n("CollectLimit 3", scan("t", "k#1"), reasons=("Comet shuffle is not enabled",))
    (blocker,) = audit_capture(capture(plan, plan, settings=ON)).blockers
    assert "spark.io.encryption.enabled" in blocker.remedies[0].advice
