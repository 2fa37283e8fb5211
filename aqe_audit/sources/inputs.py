"""From the paths that a person typed to inputs: one file, or the parts of one event log."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from aqe_audit.redaction import public_url
from aqe_audit.sources.files import File, StandardInput, local_files

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_BOOKKEEPING = re.compile(r"appstatus_.*|.*\.crc")
_SPARK_PART = re.compile(r"events_(?P<index>\d{1,9})_(?P<application>[^.]+).*")
# Databricks rolls `eventlog` over to a name with the time in it.
_DATABRICKS_PART = re.compile(r"eventlog(?:-(?P<time>\d{4}-\d\d-\d\d--\d\d-\d\d))?(?:\.gz)?")


@dataclass(frozen=True)
class Input:
    """What is read as one: a file, or the parts of a rolling log in their order."""

    name: str
    files: tuple[File, ...]
    rolling: bool = False
    compacted: bool = False
    missing_part: int | None = None
    """The first part that is not there."""

    @property
    def modified(self) -> float | None:
        """When it was last written, if every file tells."""
        times = [file.modified for file in self.files if file.modified is not None]
        return max(times) if len(times) == len(self.files) else None


def find_files(path: str) -> list[File]:
    """The files that a path, a URL or `-` stands for. Raises RefusedError."""
    if path == "-":
        return [StandardInput()]
    url = _URL.match(path)
    if url is None or url[1].lower() == "file":
        return local_files(path)
    if url[1].lower() in ("http", "https"):
        from aqe_audit.sources.history import downloads

        return downloads(path)
    from aqe_audit.sources.stores import stored_files

    return stored_files(path)


def shown_path(path: str) -> str:
    """A path as a message may quote it."""
    return public_url(path) if _URL.match(path) else path


def group(files: Iterable[File]) -> list[Input]:
    """Bring the parts of each rolling log together, and drop Spark's marker files."""
    groups: dict[tuple[str, str, object], dict[str, File]] = {}
    for file in files:
        folder, name = _split(file)
        if _BOOKKEEPING.fullmatch(name):
            continue
        key: tuple[str, str, object]
        if part := _SPARK_PART.fullmatch(name):
            key = ("spark", folder, part["application"])
        elif _DATABRICKS_PART.fullmatch(name):
            key = ("databricks", folder, "")
        else:
            # Two URLs may differ only in the query, which their names leave out.
            key = ("file", folder, name if file.size else file)
        groups.setdefault(key, {})[name] = file
    inputs: list[Input] = []
    for (kind, folder, _), named in groups.items():
        if kind == "spark" and _is_rolling(folder, named):
            inputs.append(_spark_parts(folder, named))
        elif kind == "databricks" and any("-" in name for name in named):
            inputs.append(_databricks_parts(folder, named))
        else:
            inputs.extend(Input(file.name, (file,)) for file in named.values())
    return inputs


def _split(file: File) -> tuple[str, str]:
    cut = max(file.name.rfind("/"), file.name.rfind("\\"))
    return file.name[: max(cut, 0)], file.name[cut + 1 :]


def _is_rolling(folder: str, names: Collection[str]) -> bool:
    """Outside Spark's own directory, `events_2024_etl` is more likely a name than a part."""
    if "eventlog_v2_" in folder or any(name.endswith(".compact") for name in names):
        return True
    return len(names) > 1 and any(name.startswith("events_1_") for name in names)


def _spark_parts(folder: str, named: dict[str, File]) -> Input:
    # Of two files for one part, the compacted one wins; else one is an unpacked copy.
    ordered = sorted(named, key=lambda name: name.endswith(".compact"))
    parts = {int(name.split("_")[1]): named[name] for name in ordered}
    compacted = [index for index, file in parts.items() if file.name.endswith(".compact")]
    first = max(compacted, default=min(1, *parts))
    kept = sorted(index for index in parts if index >= first)
    gaps = (wanted for wanted, index in enumerate(kept, first) if wanted != index)
    files = tuple(parts[index] for index in kept)
    return Input(
        folder if folder and (files[0].listed or len(files) > 1) else files[0].name,
        files,
        rolling=True,
        compacted=bool(compacted),
        missing_part=next(gaps, None),
    )


def _databricks_parts(folder: str, named: dict[str, File]) -> Input:
    parts = {name.removesuffix(".gz"): file for name, file in named.items()}
    ordered = sorted(parts, key=lambda name: (name == "eventlog", name))
    return Input(folder or ".", tuple(parts[name] for name in ordered), rolling=True)
