"""From files and flags to the statements to run, in order, each with its name."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aqe_audit.decoding import read_text
from aqe_audit.errors import AuditError
from aqe_audit.gate.policy import Ignore, check_rule
from aqe_audit.live.options import Options
from aqe_audit.live.workload.script import Word
from aqe_audit.live.workload.splitter import Piece, split
from aqe_audit.live.workload.tables import quoted, view_of

_NAME = re.compile(r"name\s*:\s*(\S.*)", re.I)
_DIRECTIVE = re.compile(r"aqe-audit\s*:\s*(.*)", re.I)
_IGNORE = re.compile(r"ignore\s+([\w-]+)\s+because\s+(\S.*)", re.I)


@dataclass(frozen=True)
class Part:
    """A statement or a condition inside a script."""

    keyword: str
    start: tuple[int, int]
    """Its line and column in the script, as Spark's parser counts them."""
    source: str
    name: str | None
    ignores: tuple[Ignore, ...]


@dataclass(frozen=True)
class Statement:
    sql: str
    source: str
    name: str | None = None
    """From `-- name:`."""
    stem: str | None = None
    """What to call it without a name. None marks set-up, which is run and never audited."""
    ignores: tuple[Ignore, ...] = ()
    parts: tuple[Part, ...] | None = None
    """None unless it is a script."""

    @property
    def is_set_up(self) -> bool:
        return self.stem is None


def read_workload(options: Options) -> list[Statement]:
    """A file that is named twice, in whatever way, runs once."""
    setup = _distinct_files(options.setup)
    files = [file for key, file in _distinct_files(options.workloads).items() if key not in setup]
    audited = [statement for file in files for statement in _read(file, _stem(file, files))]
    if not audited:
        raise AuditError(
            f"There is no SQL statement in {', '.join(options.workloads)}.",
            "Add a query, or name another file.",
        )
    _refuse_duplicate_names(audited)
    return [
        *(
            Statement(view_of(name, path), f"--table {name}")
            for name, path in options.tables.items()
        ),
        *(statement for file in setup.values() for statement in _read(file, None)),
        *(Statement(f"CACHE TABLE {quoted(name)}", f"--cache {name}") for name in options.cache),
        *audited,
    ]


class Namer:
    """Calls unnamed statements `report`, `report.2`, passing over names that are taken."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._taken = {each.name or "" for each in _with_parts(statements)}
        self._tried: Counter[str] = Counter()

    def name_of(self, statement: Statement) -> str:
        if statement.name:
            return statement.name
        name, stem = "", statement.stem or ""
        while not name or name in self._taken:
            self._tried[stem] += 1
            name = stem if self._tried[stem] == 1 else f"{stem}.{self._tried[stem]}"
        self._taken.add(name)
        return name


def _distinct_files(paths: Sequence[str]) -> dict[tuple[int, int], Path]:
    files: dict[tuple[int, int], Path] = {}
    for file in (file for path in paths for file in _sql_files(Path(path))):
        files.setdefault((file.stat().st_dev, file.stat().st_ino), file)
    return files


def _sql_files(path: Path) -> list[Path]:
    if not path.exists():
        raise AuditError(f"{path} does not exist.", "Name a .sql file or a folder of them.")
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() == ".sql"
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not files:
        raise AuditError(f"There is no .sql file in {path}.", "Name a folder that holds some.")
    return sorted(files, key=_natural_order)


def _natural_order(file: Path) -> list[list[str | int]]:
    """q2 comes before q10."""
    pieces = (re.split(r"([0-9]+)", part) for part in file.parts)
    return [[int(p) if index % 2 else p for index, p in enumerate(part)] for part in pieces]


def _stem(file: Path, files: Sequence[Path]) -> str:
    shared = sum(other.stem == file.stem for other in files) > 1
    return file.with_suffix("").as_posix() if shared else file.stem


def _read(file: Path, stem: str | None) -> Iterator[Statement]:
    for piece in split(read_text(file), str(file)):
        source = f"{file}:{piece.line}"
        ignores = tuple(_ignores(piece.comments, file, source))
        parts = None
        if piece.script_parts is not None:
            if ignores:
                raise AuditError(
                    f"{source}: an ignore comment cannot apply to an entire script.",
                    "Put it above the statement in the script that it is meant for.",
                )
            parts = tuple(_part(word, piece, file) for word in piece.script_parts)
            ignores = tuple(ignore for part in parts for ignore in part.ignores)
        yield Statement(piece.sql, source, _name(piece.comments), stem, ignores, parts)


def _part(first: Word, script: Piece, file: Path) -> Part:
    source = f"{file}:{first.line}"
    ignores = tuple(_ignores(first.comments, file, source))
    start = (first.line - script.line + 1, first.column)
    return Part(first.text, start, source, _name(first.comments), ignores)


def _name(comments: Sequence[tuple[int, str]]) -> str | None:
    names = [found[1] for _, text in comments if (found := _NAME.match(text))]
    return names[-1] if names else None


def _ignores(comments: Sequence[tuple[int, str]], file: Path, source: str) -> Iterator[Ignore]:
    for line, text in comments:
        if directive := _DIRECTIVE.match(text):
            found = _IGNORE.fullmatch(directive[1])
            if found is None:
                raise AuditError(
                    f"{file}:{line}: cannot read this aqe-audit comment.",
                    "Write it as: -- aqe-audit: ignore RULE because REASON",
                )
            check_rule(found[1], f"{file}:{line}")
            yield Ignore(rule=found[1], reason=found[2], source=source)


def _with_parts(statements: Sequence[Statement]) -> list[Statement | Part]:
    return [*statements, *(part for statement in statements for part in statement.parts or ())]


def _refuse_duplicate_names(statements: Sequence[Statement]) -> None:
    seen: dict[str, Statement | Part] = {}
    for statement in _with_parts(statements):
        if statement.name and seen.setdefault(statement.name, statement) is not statement:
            raise AuditError(
                f"Two statements are named {statement.name}: "
                f"{seen[statement.name].source} and {statement.source}.",
                "Rename one of them.",
            )
