"""The settings file. Its keys are the flags' names, and flags win."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from os.path import relpath
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import fields, replace

from aqe_audit.decoding import read_text
from aqe_audit.engines import NO_ENGINE
from aqe_audit.errors import AuditError
from aqe_audit.gate.policy import FailOn, Ignore, Policy, check_rule, suggestion
from aqe_audit.live.options import Options, Target
from aqe_audit.report import Severity

FILE_NAME = "aqe-audit.toml"


class Settings(Options, frozen=True, kw_only=True):
    format: tuple[str, ...] = ()
    fail_on: FailOn | None = None
    min_native: Annotated[float, Meta(ge=0, le=100)] | None = None
    min_native_time: Annotated[float, Meta(ge=0, le=100)] | None = None
    baseline: str | None = None
    allow_incomplete: bool | None = None
    severity: dict[str, Severity] = msgspec.field(default_factory=dict)
    ignore: tuple[Ignore, ...] = ()
    targets: dict[str, Target] = msgspec.field(default_factory=dict)

    def overridden(self, flags: Mapping[str, Any]) -> "Settings":
        """Flags that were given replace a value; in a table they replace only their keys."""
        given = {
            name: {**getattr(self, name), **value} if isinstance(value, dict) else value
            for name, value in flags.items()
            if name in self.__struct_fields__ and value not in (None, ())
        }
        if flags.get("only_arguments") and is_job(self.workloads):
            given["workloads"] = (self.workloads[0], *flags["workloads"])
        return replace(self, **given)

    def for_target(self, target: Target) -> "Settings":
        """An engine's version and its jar suit one Spark, so a target keeps both or neither."""
        build = target if target.spark or target.engine or target.jar else self
        return replace(
            self,
            spark=target.spark or self.spark,
            engine=build.engine,
            jar=build.jar,
            conf=self.conf | target.conf,
        )

    @property
    def sets_the_gate(self) -> bool:
        shares = (self.min_native, self.min_native_time)
        given = (self.fail_on, *shares, self.baseline, self.allow_incomplete)
        return any(value is not None for value in given) or bool(self.severity or self.ignore)

    def policy(self, inline: Iterable[Ignore] = ()) -> Policy:
        return Policy(
            fail_on=self.fail_on or "error",
            min_native=self.min_native,
            min_native_time=self.min_native_time,
            allow_incomplete=bool(self.allow_incomplete),
            no_engine=(self.engine or "").lower() == NO_ENGINE,
            severity=self.severity,
            ignores=(*self.ignore, *inline),
        )


_PATHS = ("workloads", "setup", "tables", "jar", "properties-file", "jars", "py-files", "baseline")
_FLAGS_ONLY = ("prove", "time", "tries")
_LISTS = ("workloads", "setup", "cache", "jars", "packages", "py-files", "format")


def is_job(workloads: Sequence[Any]) -> bool:
    """Whether they are a PySpark job and its arguments."""
    return bool(workloads) and str(workloads[0]).endswith(".py")


def load_settings(chosen: Path | None = None) -> Settings:
    """From the chosen file, or the nearest one up to the repository's root."""
    if chosen is not None:
        return _settings(_table(chosen) or {}, chosen)
    for folder in (Path.cwd(), *Path.cwd().parents):
        for name in (FILE_NAME, "pyproject.toml"):
            file = Path(relpath(folder / name))
            ours = file.is_file() and (name == FILE_NAME or _mentions_us(file))
            if ours and (table := _table(file)) is not None:
                return _settings(table, file)
        if (folder / ".git").exists():
            break
    return Settings()


def _mentions_us(pyproject: Path) -> bool:
    """A pyproject.toml that is only for other tools need not be valid."""
    return "aqe-audit" in read_text(pyproject, errors="replace")


def _table(file: Path) -> dict[str, Any] | None:
    try:
        document = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise AuditError(f"{file} is not valid TOML: {error}.", "Fix that line.") from error
    tools = document.get("tool")
    nested = tools.get("aqe-audit") if isinstance(tools, dict) else None
    return nested if isinstance(nested, dict) or file.name == "pyproject.toml" else document


def _settings(table: dict[str, Any], file: Path) -> Settings:
    table = _tidied(table, Settings, file)
    if isinstance(targets := table.get("targets"), dict):
        table["targets"] = {name: _tidied(t, Target, file) for name, t in targets.items()}
    for ignore in table["ignore"] if isinstance(table.get("ignore"), list) else ():
        _check_ignore(ignore, file)
    try:
        settings = msgspec.convert(table, Settings)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`")
        raise AuditError(f"{file}: {cause}.", "docs/reference.md lists the settings.") from error
    for rule in (*settings.severity, *(ignore.rule for ignore in settings.ignore if ignore.rule)):
        check_rule(rule, str(file))
    return settings


def setting_names(shape: type[Struct] = Settings) -> list[str]:
    return [field.encode_name for field in fields(shape) if field.name not in _FLAGS_ONLY]


def _tidied(table: Any, shape: type[Struct], file: Path) -> Any:
    """Check the keys, and accept what has only one meaning: `spark = 4.1`, a list of one."""
    if not isinstance(table, dict):
        return table
    _check_keys(table, setting_names(shape), file)
    tidied = {}
    for key, value in table.items():
        if key in _LISTS and isinstance(value, str):
            value = [value]
        elif key == "spark" and isinstance(value, float):
            value = str(value)
        elif key == "conf" and isinstance(value, dict):
            value = _flattened(value)
        if key == "workloads" and isinstance(value, list) and is_job(value):
            tidied[key] = [_beside(file, value[0]), *(_argument(file, a) for a in value[1:])]
        else:
            tidied[key] = _beside(file, value) if key in _PATHS else value
    return tidied


def _argument(file: Path, word: Any) -> Any:
    """A job's argument stays as it was written, unless it names something beside the file."""
    elsewhere = isinstance(word, str) and word and file.parent.resolve() != Path.cwd()
    return _beside(file, word) if elsewhere and (file.parent / word).exists() else word


def _check_keys(table: Mapping[str, Any], known: list[str], file: Path) -> None:
    for key in table:
        if key not in known:
            hint = suggestion(key, known, f"The keys here are {', '.join(known)}.")
            raise AuditError(f"{file}: unknown key {key}.", hint)


def _check_ignore(ignore: Any, file: Path) -> None:
    if not isinstance(ignore, dict):
        return
    selectors = ["rule", "query", "operator", "table"]
    _check_keys(ignore, [*selectors, "reason"], file)
    if not str(ignore.get("reason", "")).strip():
        raise AuditError(f"{file}: an ignore has no reason.", 'Add reason = "why it is accepted".')
    if ignore.keys().isdisjoint(selectors):
        raise AuditError(f"{file}: an ignore names nothing.", f"Add one of {', '.join(selectors)}.")


def _flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads an unquoted `spark.sql.x` as nested tables."""
    flat = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat.update(_flattened(value, f"{prefix}{key}."))
        else:
            is_scalar = isinstance(value, (bool, int, float))
            flat[prefix + key] = str(value).lower() if is_scalar else value
    return flat


def _beside(file: Path, value: Any) -> Any:
    """Paths in the file are relative to the file."""
    if isinstance(value, list):
        return [_beside(file, item) for item in value]
    if isinstance(value, dict):
        return {key: _beside(file, item) for key, item in value.items()}
    is_path = isinstance(value, str) and ":/" not in value
    return str(file.parent / Path(value).expanduser()) if is_path else value
