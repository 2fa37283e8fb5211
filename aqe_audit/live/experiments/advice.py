"""Fit a finding's remedies to the session that it came from."""

from collections.abc import Mapping

from msgspec.structs import replace

from aqe_audit.engines import ENGINES
from aqe_audit.report import Entry, Remedy


def without_settings_in_force(entry: Entry, settings: Mapping[str, str]) -> Entry:
    """Settings that the query already ran under, by choice or by default, are no advice."""
    engine = ENGINES.get(entry.environment.engine or "")
    in_force = {**(engine.launch.defaults if engine and engine.launch else {}), **settings}

    def is_left(remedy: Remedy) -> bool:
        return not (remedy.settings and remedy.settings.items() <= in_force.items())

    findings = (replace(f, remedies=tuple(filter(is_left, f.remedies))) for f in entry.findings)
    return replace(entry, findings=tuple(findings))
