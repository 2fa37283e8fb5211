"""What to call an execution, and where a person finds it."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from aqe_audit.wording import shortened

_LINE_TAG = "aqe-audit.line="
_NAME_LENGTH = 80
# Patterns only ever see this much of a description, which may be megabytes of SQL.
_HEAD_LENGTH = 2_000

_CALL_SITE = re.compile(r"(?P<action>[\w$<>]+) at (?!\d+:)(?P<file>.+):(?P<line>-?\d+)")
_STREAM_BATCH = re.compile(r"(?P<name>.*?)(?:\n|<br/>|^)id = [\w-]+(?:\n|<br/>)runId = ", re.DOTALL)
# A first keyword alone doesn't make it SQL: people name jobs `merge orders` and `update prices`.
_SQL = re.compile(
    r"""--|/\*|\(*\s*select\b.*(?:\bfrom\b|[(*,])|select\s+[\d'"]|with\s.*\bas\s*\(|from\s.*\bselect\b
    |insert\s+(?:into|overwrite)\b|merge\s+into\b|delete\s+from\b|update\s+\S+\s(?:.*\s)?set\s
    |(?:create|replace)\s+(?:\w+\s+){0,4}(?:table|view)\s.*\b(?:as|using)\b
    |cache\s+(?:lazy\s+)?table\s|values\s*\(|table\s+[\w.`]+$""",
    re.IGNORECASE | re.VERBOSE,
)
# What Spark Connect, Delta, Livy and Zeppelin write there, and the code of a notebook's cell.
_GENERATED = re.compile(
    r"^(?:Spark Connect - |Delta: |Job group for statement |Started by: |%\w|display\()"
    r"|\w\.\w+\(|\.\.\.$"
)
_FRAME = re.compile(r"(?:[\w.@-]*/+)?(?P<method>[^(\s]+)\((?P<place>[\w$-]+\.\w+:[1-9]\d*)\)")
_FRAMEWORK = re.compile(
    r"(?:java|jdk|sun|scala|py4j|org\.apache|com\.databricks|io\.delta)\.|\$line"
)
# A shell or a notebook calls its input `<stdin>` or the like.
_PYTHON = re.compile(r"\.py$|^<")
_READER = re.compile(r"org\.apache\.spark\.sql\.(?:classic\.)?DataFrameReader\.")
# What PySpark calls in the JVM for the action that the user wrote.
_ACTIONS = {"showString": "show", "collectToPython": "collect", "tailToPython": "tail"}
# Delta's commands run several queries each, and say in the job description which is which.
_ROW_LEVEL_COMMAND = re.compile(r"Execute \w*?(Merge|Update|Delete)(?:Into)?Command")
_STEPS = {
    "source": re.compile("materialize source"),
    "finding files": re.compile("scanning files|Finding files"),
    "writing": re.compile("[Ww]riting"),
}
_NOT_A_SCRIPT = re.compile(
    r"site-packages|dist-packages|pyspark\.zip|py4j|ipykernel_|aqe_audit[/\\]"
)


def is_chosen(description: str) -> bool:
    """Whether a person wrote this as a name, so that it is the same in tomorrow's log."""
    text = description[:_HEAD_LENGTH].strip()
    if not text or "\n" in text or len(description) > _HEAD_LENGTH:
        return False
    made_up = _CALL_SITE.fullmatch(text) or _STREAM_BATCH.match(text) or _GENERATED.search(text)
    return not (made_up or _SQL.match(text))


def tagged(tags: Iterable[str]) -> list[str | None]:
    """In a job that aqe-audit ran: the user's line, the package and the method that it called."""
    for tag in tags:
        # Spark Connect puts the session's name before a tag.
        if len(parts := tag.partition(_LINE_TAG)[2].split("&")) == 3:
            return [unquote(part) or None for part in parts]
    return [None, None, None]


def is_call_site(description: str) -> bool:
    return bool(_CALL_SITE.fullmatch(description[:_HEAD_LENGTH].strip()))


def is_stream_batch(description: str) -> bool:
    return bool(_STREAM_BATCH.match(description[:_HEAD_LENGTH]))


def short_name(description: str, user_line: str | None = None, library: str | None = None) -> str:
    """One line for a description that nobody chose, without what changes from run to run.

    `library` is the Python package that the user's line called.
    """
    text = description[:_HEAD_LENGTH]
    if batch := _STREAM_BATCH.match(text):
        text = f"stream {batch['name']}"
    elif site := _CALL_SITE.fullmatch(text.strip()):
        place = f" at {_base_name(site['file'])}:{site['line']}" if _has_line(site) else ""
        if user_line:
            # An action inside a library keeps the library's line too.
            if in_jvm_library(description):
                place += " from"
            else:
                place = f" in {library} from" if library else " at"
            place += f" {_base_name(user_line)}"
        text = _ACTIONS.get(site["action"], site["action"]) + place
    line = " ".join(text.split())
    return shortened(line, _NAME_LENGTH)


def in_jvm_library(description: str) -> bool:
    """For a PySpark job: whether Scala or Java code started the action."""
    site = _CALL_SITE.fullmatch(description[:_HEAD_LENGTH].strip())
    return bool(site and _has_line(site) and not _PYTHON.search(site["file"]))


def step_name(command: str, call_site: str, step: str, user_line: str | None) -> str | None:
    """`MERGE at job.py:12 (writing)`, where the call site would name one of Delta's methods."""
    verb = _ROW_LEVEL_COMMAND.match(command)
    if verb is None or not is_call_site(call_site):
        return None
    does = (name for name, pattern in _STEPS.items() if pattern.search(step, 0, _HEAD_LENGTH))
    place = f" at {_base_name(user_line)}" if user_line else ""
    return verb[1].upper() + place + next((f" ({name})" for name in does), "")


def infers_schema(stack: str) -> bool:
    """Whether spark.read ran it, which it does only to find the columns of the files."""
    return bool(_READER.match(stack))


def script_line(call_site: str) -> str | None:
    """`job.py:12`, if the call site is in the user's Python or R script."""
    site = _CALL_SITE.fullmatch(call_site[:_HEAD_LENGTH])
    if site is None or not _has_line(site) or _NOT_A_SCRIPT.search(site["file"]):
        return None
    is_script = site["file"].endswith((".py", ".R"))
    return f"{_base_name(site['file'])}:{site['line']}" if is_script else None


def caller_line(stack: str) -> str | None:
    """`Job.scala:12`, if the frame that called Spark is the user's. Spark's own comes first."""
    frame = _FRAME.fullmatch("".join(stack[:_HEAD_LENGTH].split("\n")[1:2]))
    return frame["place"] if frame and not _FRAMEWORK.match(frame["method"]) else None


def _has_line(site: re.Match[str]) -> bool:
    """A call from Python arrives by reflection, and its frame has no line of the user's."""
    return not site["line"].startswith(("0", "-")) and "Accessor" not in site["file"]


def _base_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]
