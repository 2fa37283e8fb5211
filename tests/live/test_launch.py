import dataclasses
from pathlib import Path

import pytest

from aqe_audit.engines import ENGINES
from aqe_audit.errors import AuditError
from aqe_audit.live.builds.properties import user_settings
from aqe_audit.live.options import Options
from aqe_audit.live.session import launch, startup
from tests.live.builds import build


def test_lists_are_joined_with_the_engines_and_other_values_win(tmp_path):
    own = {
        "spark.plugins": "my.Plugin",
        "spark.driver.extraClassPath": "/my.jar",
        "spark.driver.extraJavaOptions": "-Dmine=1",
        "spark.memory.offHeap.size": "1g",
    }
    made = build(tmp_path, own)
    settings = launch.spark_settings(made, tmp_path)
    assert settings["spark.plugins"] == "org.apache.spark.CometPlugin,my.Plugin"
    assert settings["spark.driver.extraClassPath"] == f"{made.jar.path}:/my.jar"
    assert settings["spark.driver.extraJavaOptions"].endswith("-Dmine=1")
    assert settings["spark.memory.offHeap.size"] == "1g"


def test_a_remote_master_gets_the_jar_and_no_speed_ups_or_loopback(tmp_path):
    remote = build(tmp_path, {"spark.master": "spark://master.invalid:7077"})
    settings = launch.on_loopback(remote, launch.spark_settings(remote, tmp_path))
    assert settings["spark.jars"] == remote.jar.path.as_uri()
    assert settings.keys().isdisjoint(launch.LOCAL_ONLY)
    assert "SPARK_LOCAL_IP" not in launch.environment(remote, settings, tmp_path)
    assert startup.speed_ups(remote) == []


def test_a_secret_is_not_on_the_command_line(tmp_path):
    made = build(tmp_path, {"spark.my.password": "hunter22"})
    variables = launch.environment(made, launch.spark_settings(made, tmp_path), tmp_path)
    assert "hunter22" not in " ".join(variables.values())
    assert "hunter22" in (tmp_path / "spark.conf").read_text()


def test_properties_are_read_as_java_reads_them_and_written_back(tmp_path):
    def read(text):
        Path("s.conf").write_text(text)
        return user_settings(Options(properties_file="s.conf"), tmp_path)

    text = "# c\n! c\na b \nc=d e\nf : g\nh \\\n   i\nj=C:\\\\x\\u0041\nk\n"
    assert read(text) == {"a": "b", "c": "d e", "f": "g", "h": "i", "j": "C:\\xA", "k": ""}
    awkward = {"a b=": "x\n#é\\"}
    launch.environment(build(tmp_path), awkward, tmp_path)
    assert read(Path("spark.conf").read_text()) == awkward
    with pytest.raises(AuditError, match="two backslashes"):
        read("dir C:\\users")


def test_the_users_jvm_options_win(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=4")
    made = build(tmp_path, {"spark.driver.extraJavaOptions": "-XX:+UseG1GC"})
    assert startup.speed_ups(made) == ["-Xms400m", "-XX:MetaspaceSize=256m"]


def test_a_damaged_or_stale_archive_is_not_used(tmp_path):
    made = build(tmp_path)
    startup.folder_for(made).mkdir(parents=True)
    (startup.folder_for(made) / "dump.jsa").write_bytes(b"classes")
    archive = startup.named_by_checksum(startup.folder_for(made) / "dump.jsa")
    assert f"-XX:SharedArchiveFile={archive}" in startup.speed_ups(made)
    archive.write_bytes(b"clasSes")
    assert startup.archive(made) is None
    archive.write_bytes(b"classes")
    made.jar.path.write_bytes(b"another jar")
    assert startup.archive(made) is None


def test_timings_are_taken_without_the_start_up_options(tmp_path):
    made = build(tmp_path)
    assert startup.speed_ups(made)
    assert startup.speed_ups(dataclasses.replace(made, options=Options(time=True))) == []


@pytest.mark.parametrize("engine", [each for each in ENGINES.values() if each.launch])
def test_no_engine_is_launched_in_another_time_zone_than_the_users(engine):
    assert "spark.sql.session.timeZone" not in engine.launch.settings
