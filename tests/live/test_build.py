import os
import shutil
import sys
import threading
from pathlib import Path

import pytest

from aqe_audit.errors import AuditError
from aqe_audit.live.builds import resolve
from aqe_audit.live.builds.cache import fill
from aqe_audit.live.builds.spark import Distribution
from aqe_audit.live.options import Options, silent
from tests.live.builds import comet_jar, jdk

ARTIFACT = "comet-spark-spark3.5_2.12"


def refusal(**options):
    with pytest.raises(AuditError) as error:
        resolve(Options(**options), silent)
    assert error.value.next_step
    return str(error.value)


@pytest.fixture
def java_17(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(jdk(tmp_path / "jdk", "17.0.15")))


def test_a_missing_java_is_named(monkeypatch, tmp_path):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Java was not found" in refusal()
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert "has no bin/java" in refusal()


@pytest.mark.parametrize(
    ("java", "spark"), [("25.0.1", "3.5"), ("1.8.0_402", "4.1"), ("11", "4.0")]
)
def test_the_wrong_java_is_refused_before_any_download(monkeypatch, tmp_path, java, spark):
    monkeypatch.setenv("JAVA_HOME", str(jdk(tmp_path / "jdk", java)))
    assert f"Spark {spark} does not run on Java" in refusal(spark=spark)


@pytest.mark.usefixtures("java_17")
class TestEngine:
    @pytest.mark.parametrize(
        ("name", "message"),
        [
            ("comet-spark-spark4.1_2.13-1.2.0.jar", "built for Spark 4.1"),
            ("comet-spark-spark3.5_2.13-1.2.0.jar", "built for Scala 2.13"),
        ],
    )
    def test_a_jar_for_another_spark_or_scala(self, tmp_path, name, message):
        assert message in refusal(jar=str(comet_jar(tmp_path, name)))

    def test_what_is_no_engines_jar(self, tmp_path):
        (tmp_path / "x.jar").write_text("not a zip")
        assert "not a jar of a native engine" in refusal(jar="x.jar")
        assert "not a jar of Gluten" in refusal(jar=str(comet_jar(tmp_path)), engine="gluten")

    def test_a_platform_without_a_build(self, monkeypatch):
        monkeypatch.setattr(sys, "platform", "darwin")
        assert "no build for this platform" in refusal()

    def test_engines_that_cannot_be_fetched_or_run(self):
        assert "--jar PATH" in refusal(engine="gluten")
        assert "Cannot run the engine photon" in refusal(engine="photon")

    def test_offline_with_an_empty_cache_says_what_to_prepare(self):
        message = refusal(engine="comet:0.12.0", offline=True)
        assert "prepare --spark 3.5 --engine comet:0.12.0" in message
        assert "prepare --spark 4.0" in refusal(spark="4.0", offline=True)

    def test_a_spark_without_a_build_says_what_to_type(self, tmp_path, monkeypatch):
        (tmp_path / "spark" / "jars").mkdir(parents=True)
        (tmp_path / "spark" / "jars" / "spark-core_2.13-4.3.0.jar").touch()
        monkeypatch.setenv("SPARK_HOME", str(tmp_path / "spark"))
        assert "Add --spark 4.1" in refusal(offline=True)
        assert str(resolve(Options(engine="none"), silent)) == "Spark 4.3.0 with no engine"

    def test_a_pyspark_that_is_newer_than_any_engine_gives_way(self, empty_cache, monkeypatch):
        installed = Distribution(Path("spark"), "4.3.0", "2.13")
        Path("spark/jars").mkdir(parents=True)
        monkeypatch.setattr("aqe_audit.live.builds.spark.own_sparks", lambda python: [installed])
        jars = empty_cache / "pyspark" / "4.1.4" / "pyspark" / "jars"
        jars.mkdir(parents=True)
        (jars / "spark-core_2.13-4.1.4.jar").touch()
        artifact = "comet-spark-spark4.1_2.13"
        comet_jar(empty_cache / "jars" / artifact, f"{artifact}-1.2.0.jar")
        build = resolve(Options(offline=True), silent)
        assert str(build) == "Spark 4.1.4 with Comet 1.2.0"
        assert "Spark 4.1 is used instead of the installed PySpark" in build.note
        assert "Add --spark 4.1" in refusal(spark="4.3", offline=True)
        with pytest.raises(AuditError, match=r"install pyspark==4\.1"):
            resolve(Options(offline=True), silent, installed_only=True)

    def test_the_jar_in_the_users_settings_is_used(self, tmp_path):
        jar = comet_jar(tmp_path / "lib")
        (tmp_path / "s.conf").write_text(f"spark.driver.extraClassPath {jar.parent}/*")
        build = resolve(Options(properties_file="s.conf", offline=True), silent)
        assert (build.jar.path, build.jar.version) == (jar, "0.12.0")


@pytest.mark.live
def test_a_mirror_is_asked_once_and_a_damaged_jar_is_fetched_again(tmp_path):
    folder = tmp_path / "mirror" / "org" / "apache" / "datafusion" / ARTIFACT / "9.9.9"
    comet_jar(folder, f"{ARTIFACT}-9.9.9.jar")
    (folder / f"{ARTIFACT}-9.9.9.pom").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>org.apache.datafusion</groupId>"
        f"<artifactId>{ARTIFACT}</artifactId><version>9.9.9</version></project>"
    )
    options = Options(repository=str(tmp_path / "mirror"))
    jar = resolve(options, silent).jar
    assert jar.version == "9.9.9"
    jar.path.write_bytes(b"cut")
    assert resolve(options, silent).jar == jar
    assert "No build of Comet 1.0" in refusal(engine="comet:1.0", repository=options.repository)
    shutil.rmtree(tmp_path / "mirror")
    assert resolve(options, silent).jar == jar


def test_audits_that_start_together_download_once(empty_cache):
    made, found = [], []
    together = threading.Barrier(4)

    def make(staging):
        made.append(staging)
        (staging / "a.jar").write_text("whole")
        return staging / "a.jar"

    def audit():
        together.wait()
        found.append(fill(empty_cache, lambda: next(empty_cache.glob("*.jar"), None), make))

    threads = [threading.Thread(target=audit) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(made), [jar.read_text() for jar in found]) == (1, ["whole"] * 4)


def test_a_killed_download_leaves_nothing_that_looks_finished(empty_cache):
    def find():
        return next(empty_cache.glob("*.jar"), None)

    def make(staging, killed=False):
        (staging / "a.jar").write_text("half" if killed else "whole")
        return os._exit(9) if killed else staging / "a.jar"

    if (child := os.fork()) == 0:
        fill(empty_cache, find, lambda staging: make(staging, killed=True))
    os.waitpid(child, 0)
    assert find() is None
    assert fill(empty_cache, find, make).read_text() == "whole"
    assert list(empty_cache.glob(".partial-*")) == []
