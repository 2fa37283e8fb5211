"""Get a build: a Java, a PySpark and an engine's jar that run together."""

from aqe_audit.live.builds.resolve import Build, NoBuildForPlatformError, resolve

__all__ = ["Build", "NoBuildForPlatformError", "resolve"]
