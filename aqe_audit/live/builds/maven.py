"""Resolve a jar by its Maven coordinates, once, with the Ivy that PySpark ships."""

import re
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import quoteattr

from aqe_audit.engines import version_key
from aqe_audit.errors import AuditError
from aqe_audit.live.builds.cache import NotCachedError, cache_folder, fill, new_log
from aqe_audit.live.builds.java import Java
from aqe_audit.live.builds.spark import Distribution
from aqe_audit.live.options import Options, Progress

_NETWORK_TROUBLE = re.compile(
    r"Host \S+ not found|Server access error|SERVER ERROR|Connection (refused|reset)|timed out"
    r"|UnknownHost|SSL|PKIX|invalid sha1|FAILED DOWNLOADS|settings file not found|failed to load",
    re.I,
)


class NotPublishedError(AuditError):
    """The repository answered, and has no such artifact."""


def ivy_settings(repository: str | None) -> str:
    """Settings that ask only this repository; without one, nothing but Ivy's own cache."""
    resolver = '<filesystem name="central"/>'
    if repository is not None:
        url = repository if "://" in repository else Path(repository).resolve().as_uri()
        resolver = f'<ibiblio name="central" m2compatible="true" root={quoteattr(url)}/>'
    default = '<settings defaultResolver="central"/>'
    return f"<ivysettings>{default}<resolvers>{resolver}</resolvers></ivysettings>"


@dataclass(frozen=True)
class Resolver:
    java: Java
    spark: Distribution
    options: Options
    settings_file: str | None
    progress: Progress

    def jar(self, group: str, artifact: str, version: str | None, flags: str) -> Path:
        """Without a version: the newest at the time of the first call. `flags` ask for it."""
        folder = cache_folder() / "jars" / artifact
        newest, unpublished = folder / "newest", folder / "unpublished"
        is_default = not (self.options.spark or version or self.options.repository)

        def find() -> Path | None:
            name = f"{artifact}-{version}.jar"
            if version is None and newest.is_file():
                name = newest.read_text()
            elif version is None and self.options.offline:
                names = (jar.name for jar in folder.glob("*.jar"))
                name = max(names, key=lambda n: version_key(n[len(artifact) :]), default=name)
            return folder / name if zipfile.is_zipfile(folder / name) else None

        def download(staging: Path) -> Path:
            self.progress(f"Downloading {group}:{artifact}:{version or 'newest'} (once)")
            try:
                jar = self._download(group, artifact, version or "latest.release", staging)
            except NotPublishedError:
                if is_default:
                    unpublished.touch()
                raise
            if version is None:
                newest.write_text(jar.name)
            return jar

        # Like "newest", this answer is kept until the user names a version or a repository.
        if is_default and unpublished.exists() and find() is None:
            raise NotPublishedError(f"{artifact} was not found.", "Pass --spark to look again.")
        if self.options.offline and find() is None:
            raise NotCachedError(f"{artifact} {version or ''}".strip(), flags)
        return fill(folder, find, download)

    def _download(self, group: str, artifact: str, version: str, staging: Path) -> Path:
        found, log = staging / "classpath", new_log("ivy")
        ivy = next((self.spark.home / "jars").glob("ivy-*.jar"))
        command: list[str | Path] = [self.java.path, f"-Divy.default.ivy.user.dir={staging}"]
        command += ["-Dsun.net.client.defaultConnectTimeout=30000"]
        command += ["-Dsun.net.client.defaultReadTimeout=180000"]
        command += ["-jar", ivy, "-dependency", group, artifact, version, "-notransitive"]
        command += ["-confs", "master", "-cache", staging / "ivy", "-cachepath", found]
        if repository := self.options.repository:
            (staging / "settings.xml").write_text(ivy_settings(repository), encoding="utf-8")
            command += ["-settings", staging / "settings.xml"]
        elif self.settings_file:
            command += ["-settings", self.settings_file.removeprefix("file://")]
        with log.open("ab") as output:
            subprocess.run(command, stdout=output, stderr=output)
        jar = Path(found.read_text().strip()) if found.is_file() else found
        if jar.is_relative_to(staging) and zipfile.is_zipfile(jar):
            return jar
        coordinates = f"{group}:{artifact}:{version}"
        if _NETWORK_TROUBLE.search(log.read_text(errors="replace")):
            raise AuditError(
                f"Could not download {coordinates}.",
                f"Check the network, or pass --repository URL or --jar PATH. Ivy's log is {log}",
            )
        raise NotPublishedError(f"{coordinates} was not found.", f"Ivy's log is {log}")
