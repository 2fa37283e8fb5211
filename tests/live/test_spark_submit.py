"""The flags and settings that spark-submit has mean the same here."""

import os
import sys
from pathlib import Path

import pytest

from aqe_audit.errors import AuditError
from aqe_audit.live.builds.properties import user_settings
from aqe_audit.live.builds.python import users_python
from aqe_audit.live.options import Options
from aqe_audit.live.session import launch
from tests.live.builds import build


def variables(folder, settings):
    made = build(folder, settings)
    return launch.environment(made, launch.spark_settings(made, folder), folder)


@pytest.mark.parametrize(
    ("flag", "key"),
    [
        ("jars", "spark.jars"),
        ("packages", "spark.jars.packages"),
        ("py_files", "spark.submit.pyFiles"),
    ],
)
def test_a_flag_replaces_conf_and_that_replaces_the_file(tmp_path, flag, key):
    Path("s.conf").write_text(f"{key} old\n")

    def value(**options):
        return user_settings(Options(properties_file="s.conf", **options), tmp_path)[key]

    assert value() == "old"
    assert value(conf={key: "newer"}) == "newer"
    assert value(conf={key: "newer"}, **{flag: ("a", "b")}) == "a,b"


def test_py_files_come_first_on_the_path_without_the_modules_beside_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "/mine")
    Path("lib").mkdir()
    for name in ("lib/a.py", "lib/beside.py", "lib/b.zip", "my lib.egg"):
        Path(name).touch()
    listed = f"lib/a.py, lib/*.zip,{(tmp_path / 'my lib.egg').as_uri()},s3a://bucket/c.zip"
    path = variables(tmp_path, {"spark.submit.pyFiles": listed})["PYTHONPATH"].split(os.pathsep)
    assert [file.name for file in Path(path[0]).iterdir()] == ["a.py"]
    assert path[1:] == [str(tmp_path / "lib/b.zip"), str(tmp_path / "my lib.egg"), "/mine"]
    with pytest.raises(AuditError, match=r"gone\.py does not exist"):
        variables(tmp_path, {"spark.submit.pyFiles": "gone.py"})


def test_the_drivers_python_is_chosen_in_spark_submits_order(tmp_path, monkeypatch):
    def python(name):
        (tmp_path / name).symlink_to(sys.executable)
        return str(tmp_path / name)

    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    monkeypatch.delenv("PYSPARK_DRIVER_PYTHON", raising=False)
    for variable in ("PYSPARK_PYTHON", "PYSPARK_DRIVER_PYTHON"):
        monkeypatch.setenv(variable, chosen := python(variable))
        assert users_python(Options()) == chosen
    Path("spark-defaults.conf").write_text(f"spark.pyspark.python {(chosen := python('both'))}")
    assert users_python(Options()) == chosen
    driver = {"spark.pyspark.driver.python": python("driver")}
    assert users_python(Options(conf=driver)) == str(tmp_path / "driver")
    with pytest.raises(AuditError, match=r"Correct spark\.pyspark\.python"):
        users_python(Options(conf={"spark.pyspark.python": "no-such-python"}))


@pytest.mark.parametrize("master", ["local[2]", "yarn"])
def test_the_workers_python_setting_wins_over_the_variable(tmp_path, monkeypatch, master):
    monkeypatch.setenv("PYSPARK_PYTHON", "/from/variable")
    settings = {"spark.master": master, "spark.pyspark.python": "/from/setting"}
    assert variables(tmp_path, settings)["PYSPARK_PYTHON"] == "/from/setting"


@pytest.mark.parametrize(
    ("name", "value", "meaning"),
    [
        ("spark.submit.deployMode", "cluster", "cluster deploy mode"),
        ("DEPLOY_MODE", "cluster", "cluster deploy mode"),
        ("spark.remote", "sc://connect.invalid/;token=hunter22", "a remote Spark Connect"),
        ("SPARK_REMOTE", "sc://connect.invalid/;token=hunter22", "a remote Spark Connect"),
    ],
)
def test_a_driver_elsewhere_is_refused_at_once(cli, monkeypatch, name, value, meaning):
    Path("q.sql").write_text("SELECT 1")
    if name.isupper():
        monkeypatch.setenv(name, value)
    done = cli("run", "q.sql", "--offline", *(["--conf", f"{name}={value}"] * name.startswith("s")))
    said = " ".join(done.stderr.split())
    assert done.exit_code == 2
    assert f"{name} asks for {meaning}" in said
    assert ("aqe-audit exec" if value == "cluster" else "aqe-audit inspect EVENT_LOG") in said
    assert "hunter22" not in done.output
