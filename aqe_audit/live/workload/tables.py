"""The statement that makes a view of the files that --table names."""

import glob
from collections.abc import Mapping
from pathlib import Path

from aqe_audit.errors import AuditError
from aqe_audit.live.workload.csv_files import CsvTable
from aqe_audit.sources.files import without_scheme

_PROVIDERS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".orc": "orc",
    ".avro": "avro",
    ".parquet": "parquet",
}
_OTHER_CODECS = (".deflate", ".lz4", ".snappy", ".zst", ".zstd")
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\t": r"\t", "\r": r"\r", "\n": r"\n"})
_INSTEAD = "check this statement and put it in a --setup file in place of --table:"
# Without this setting, Spark 4 knows only the Unicode encodings and ISO-8859-1.
_ALL_ENCODINGS = "SET spark.sql.legacy.javaCharsets=true; "


def quoted(name: str) -> str:
    return name if "`" in name else ".".join(f"`{part}`" for part in name.split("."))


def view_of(name: str, location: str) -> str:
    path = Path(without_scheme(location))
    if (path / "_delta_log").is_dir():
        return _view(name, "delta", {"path": location})
    files = _files_at(path)
    suffixes = (suffix.lower() for file in (path, *files) for suffix in file.suffixes[::-1])
    provider = next((_PROVIDERS[each] for each in suffixes if each in _PROVIDERS), "parquet")
    options = {"path": location}
    if provider in ("csv", "json"):
        # By default Spark makes NULLs of what it cannot parse, and skips a plain subfolder.
        options["mode"] = "FAILFAST"
        if any("=" not in folder for folders in files.values() for folder in folders):
            options["recursiveFileLookup"] = "true"
    if provider == "csv":
        return _csv_view(name, [*files], options)
    return _view(name, provider, options)


def _files_at(path: Path) -> dict[Path, tuple[str, ...]]:
    """The local files that Spark does not skip, each with its folders beneath the path."""
    files = {}
    for match in sorted(map(Path, glob.glob(str(path)))):  # noqa: PTH207
        for file in sorted(match.rglob("*")) if match.is_dir() else [match]:
            parts = file.relative_to(match).parts or (file.name,)
            is_skipped = any(p[0] == "." or (p[0] == "_" and "=" not in p) for p in parts)
            if file.is_file() and not is_skipped:
                files[file] = parts[:-1]
    return files


def _csv_view(name: str, files: list[Path], options: dict[str, str]) -> str:
    if not files or any(file.suffix in _OTHER_CODECS for file in files):
        options |= {"header": "true", "inferSchema": "true", "escape": '"'}
        raise AuditError(
            f"--table {name}: cannot check {options['path']}. A CSV table must be local files, "
            "plain or compressed with gzip or bzip2, whose names do not start with _ or a dot.",
            f"Check the path. If Spark can read it, {_INSTEAD} {_view(name, 'csv', options)};",
        )
    table = CsvTable.read([file for file in files if file.stat().st_size] or files)
    options |= table.options
    columns = ", ".join(f"`{column.replace('`', '``')}` {kind}" for column, kind in table.schema)
    view = _view(name, "csv", options, f" ({columns})")
    if table.doubts:
        before = _ALL_ENCODINGS if "encoding" in table.doubts else ""
        raise AuditError(
            " ".join(table.doubts.values()), f"Correct the file, or {_INSTEAD} {before}{view};"
        )
    return view


def _view(name: str, provider: str, options: Mapping[str, str], columns: str = "") -> str:
    listed = ", ".join(f"{key} '{value.translate(_ESCAPES)}'" for key, value in options.items())
    return f"CREATE TEMPORARY VIEW {quoted(name)}{columns} USING {provider} OPTIONS ({listed})"
