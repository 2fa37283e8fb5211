"""`exec` without Spark: a shell script leaves what the Java agent would."""

import json
import os
import subprocess
import sys
from pathlib import Path

import javaproperties
import psutil
import pytest

from aqe_audit.live.command import environment, process
from aqe_audit.live.command.detection import commands_spark, with_submit_flags
from aqe_audit.live.options import Options
from tests.live.builds import comet_jar, jdk
from tests.sources import logs

LEAVES_AN_APPLICATION = 'cp -r left/. "$AQE_AUDIT_EXEC"'
ON_SPARK = logs.chain("HashAggregate", "Scan json")


def spark_home(folder, version):
    (folder / "jars").mkdir(parents=True)
    (folder / "jars" / f"spark-core_2.12-{version}.jar").touch()
    return folder


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def audit(cli, tmp_path, monkeypatch):
    Path("agent").mkdir()
    monkeypatch.setattr(environment, "agent_jars", lambda *_: tmp_path / "agent")
    monkeypatch.setenv("JAVA_HOME", str(jdk(tmp_path / "jdk", "17.0.1")))
    monkeypatch.setenv("SPARK_HOME", str(spark_home(tmp_path / "spark", "3.5.9")))

    def run(script, *flags):
        jar = () if "none" in flags else ("--jar", comet_jar(tmp_path))
        done = cli("exec", *jar, "--format=json", *flags, "--", "sh", "-c", script)
        return done.exit_code, json.loads(done.stdout)

    return run


def leave(events, application="app-1", native_error=None, ended=logs.TIME, **how):
    name = application
    header = {"id": name, "name": f"job {name}", "native_error": native_error}
    log = logs.log(events, application=name, ended=ended, **header, **how)
    logs.write(Path("left/events", name if ended else f"{name}.inprogress"), log)
    for folder in ("starting", "started"):
        logs.write(Path("left", folder, name), b"")


def missed(why):
    return f'{LEAVES_AN_APPLICATION}; printf "{why}" > "$AQE_AUDIT_EXEC/missed/jvm"'


def problems(report):
    return " ".join(f"{each['message']} {each['next_step']}" for each in report["problems"])


def test_queries_are_named_after_the_dbt_node_or_the_test(audit):
    test = {"test": "t.py::test_a", "test_source": "t.py:3"}
    start, *rest = logs.heard(1, logs.node("Execute Create"), model="model.shop.orders", **test)
    leave(
        [
            *logs.heard(0, logs.NATIVE, "own name", **test),
            *(start, *logs.heard(2, logs.NATIVE, "own name", root=1, **test), *rest),
            *logs.heard(3, logs.NATIVE, "own name"),
        ]
    )
    code, report = audit(LEAVES_AN_APPLICATION)
    assert code == 0
    assert [(q["identity"], q["source"]) for q in report["queries"]] == [
        ("t.py::test_a", "t.py:3"),
        ("model.shop.orders", "t.py:3"),
        ("own name", "sh"),
    ]


def test_a_failed_command_is_exit_2_with_what_ran(audit):
    leave(logs.query(0))
    code, report = audit(f"{LEAVES_AN_APPLICATION}; exit 3", "--allow-incomplete")
    assert (code, [q["verdict"] for q in report["queries"]]) == (2, ["native"])
    assert "sh exited with 3" in problems(report)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("true", "sh started no Spark application"),
        (f'{LEAVES_AN_APPLICATION}; rm "$AQE_AUDIT_EXEC"/events/app-2*', "left no event log"),
        (
            missed("other-spark 4.1.4 2.13.17"),
            "expected Spark 3.5 with Scala 2.12. Pass --spark 4.1.",
        ),
        (missed("remote-driver "), "aqe-audit inspect EVENT_LOG"),
        (missed("class-loader Oops"), "fork := true"),
    ],
)
def test_an_application_that_was_not_seen_is_exit_2(audit, script, said):
    leave(logs.query(0))
    leave(logs.query(0), application="app-2")
    code, report = audit(script, "--allow-incomplete")
    assert (code, said in problems(report)) == (2, True)


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({"settings": {"spark.plugins": "my.Plugin"}}, "sets spark.plugins without it"),
        ({"settings": logs.COMET | {"spark.comet.enabled": "false"}}, "switched off by"),
        ({"settings": logs.COMET | {"spark.shuffle.manager": "sort"}}, "converts nothing"),
        ({"native_error": "no libcomet"}, "did not load: no libcomet"),
    ],
)
def test_one_application_without_the_engine_is_exit_2(audit, how, said):
    leave(logs.query(0))
    leave(logs.query(0, "other", ON_SPARK, ON_SPARK), application="app-2", **how)
    code, report = audit(LEAVES_AN_APPLICATION, "--allow-incomplete")
    assert code == 2
    assert "In the application job app-2" in problems(report) and said in problems(report)
    assert sorted(q["verdict"] for q in report["queries"]) == ["native", "unchecked"]


def test_a_working_engine_that_converts_nothing_is_a_finding_and_no_error(audit):
    leave(logs.query(0, "q", ON_SPARK, ON_SPARK))
    code, report = audit(LEAVES_AN_APPLICATION, "--fail-on=warning")
    assert (code, report["queries"][0]["verdict"]) == (1, "partial")


def test_a_secret_of_the_application_is_hidden_in_its_plans(audit):
    plan = logs.node("CometFilter", logs.chain(logs.SCAN), detail="(a#1 = hunter22)")
    leave(logs.query(0, "q", plan, plan), settings=logs.COMET | {"my.password": "hunter22"})
    text = json.dumps(audit(LEAVES_AN_APPLICATION))
    assert "(a#1 = ***)" in text and "hunter22" not in text


def test_plain_spark_passes_only_when_it_is_asked_for(audit):
    leave(logs.query(0, "q", ON_SPARK, ON_SPARK), settings={"spark.master": "local"})
    code, report = audit(LEAVES_AN_APPLICATION, "--engine", "none")
    assert (code, report["queries"][0]["verdict"]) == (0, "unchecked")


def test_a_killed_application_is_named_without_our_temporary_path(audit):
    leave(logs.query(0), ended=None)
    code, report = audit(LEAVES_AN_APPLICATION)
    assert (code, "The event log of the application job app-1" in problems(report)) == (2, True)
    assert "aqe-audit-" not in json.dumps(report)


def test_the_users_configuration_is_kept(audit, tmp_path, monkeypatch):
    Path("conf").mkdir()
    Path("conf/hive-site.xml").write_text("<mine/>")
    Path("conf/spark-defaults.conf").write_text("spark.plugins my.Plugin\nspark.a 1\nspark.b 1\n")
    monkeypatch.setenv("SPARK_CONF_DIR", "conf")
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Dmine=1")
    audit('cp -rL "$SPARK_CONF_DIR" seen; echo "$JAVA_TOOL_OPTIONS" > options', "--conf=spark.b=2")
    settings = javaproperties.loads(Path("seen/spark-defaults.conf").read_text())
    assert settings["spark.plugins"] == "org.apache.spark.CometPlugin,my.Plugin"
    assert (settings["spark.a"], settings["spark.b"]) == ("1", "2")
    assert not any(key.startswith("spark.eventLog") for key in settings)
    assert Path("seen/hive-site.xml").read_text() == "<mine/>"
    assert Path("options").read_text().endswith(" -Dmine=1\n")


@pytest.mark.parametrize(
    ("rest", "flags", "said"),
    [("wait", ["--timeout=0.5"], "stopped after 0.5 s"), ("true", [], "left a Spark application")],
)
def test_nothing_is_left_running_after_a_failure(audit, monkeypatch, rest, flags, said):
    monkeypatch.setattr(process, "_LINGER_S", 0.2)
    monkeypatch.setattr(process, "_GRACE_S", 0.5)
    leave(logs.query(0), ended=None)
    stubborn = "(trap '' TERM; exec sleep 60) & echo $! > pid"
    code, report = audit(f"{LEAVES_AN_APPLICATION}; {stubborn}; {rest}", *flags)
    assert (code, said in problems(report)) == (2, True)
    pid = int(Path("pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_command_keeps_its_temporary_files_and_its_other_processes(audit):
    leave(logs.query(0))
    script = f"{LEAVES_AN_APPLICATION}; sleep 60 >&- 2>&- & echo $! > pid; mktemp > file"
    assert audit(script)[0] == 0
    Path(Path("file").read_text().strip()).unlink()
    left = psutil.Process(int(Path("pid").read_text()))
    assert left.status() != psutil.STATUS_ZOMBIE
    left.kill()


def test_what_cannot_be_audited_is_refused_before_it_runs(audit, cli):
    assert "no-such-program was not found" in cli("exec", "no-such-program", "-x").stderr
    Path("aqe-audit.toml").write_text("no-write = true")
    assert "cannot prevent" in problems(audit("touch ran")[1])
    assert not Path("ran").exists()


def test_only_spark_submits_own_flags_are_read():
    words = ["spark-submit", "--jars=a.jar", "-c", "k=v=w", "--class", "C", "x.jar", "--remote=y"]
    assert with_submit_flags(words, Options()).conf == {"spark.jars": "a.jar", "k": "v=w"}


def test_the_commands_own_spark_is_found(tmp_path, monkeypatch):
    def version(*words):
        return commands_spark(words, Options()).version

    monkeypatch.delenv("SPARK_HOME", raising=False)
    theirs = spark_home(tmp_path / "my venv" / "pyspark", "3.5.1")
    python = program(theirs.with_name("python3"), f"#!/bin/sh\necho '{theirs}/__init__.py'")
    tool = program(tmp_path / "tool", f"#!/bin/sh\n'''exec' \"{python}\" \"$0\"\n")
    assert version(python) == version(tool) == "3.5.1"
    submit = program(spark_home(tmp_path / "opt", "3.5.2") / "bin" / "spark-submit", "#!/bin/sh")
    assert version(submit) == "3.5.2"
    monkeypatch.setenv("PATH", f"{Path(submit).parent}{os.pathsep}{os.environ['PATH']}")
    assert (version("sh", "nightly.sh"), version(tool)) == ("3.5.2", "3.5.1")
    monkeypatch.setenv("SPARK_HOME", str(spark_home(tmp_path / "home", "3.5.3")))
    assert version(submit) == version(tool) == "3.5.3"
    assert version("java", "-cp", f"app.jar:{tmp_path}/opt/jars/*", "Job") == "3.5.2"


def test_the_installed_plugin_names_tests_where_the_command_replaced_pythonpath(tmp_path):
    Path("tests").mkdir()
    Path("test_a.py").write_text("def test_a(tmp_path): pass")
    variables = {**os.environ, "AQE_AUDIT_EXEC": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "pytest", "-q", "test_a.py"], env=variables, check=True)
    (times,) = Path("tests").iterdir()
    names = [json.loads(line)[1:] for line in times.read_text().splitlines()]
    assert ["fixture tmp_path", None] in names
    assert names[-2:] == [["test_a.py::test_a", "test_a.py:1"], [None, None]]
