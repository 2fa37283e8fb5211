"""What a document is made of. All text is plain: each format escapes it.

`More` and `Detail` may hold generators, so that what a format leaves out is never put into
words. A document is therefore drawn only once.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias, get_args

from msgspec import Struct

from aqe_audit.formats.phrases import flags
from aqe_audit.report import Blocker, Entry, Remedy, Timing

Tone = Literal["", "good", "warn", "bad", "quiet", "strong", "code"]
"""It only repeats what the words say."""
Status = Literal[
    "incomplete", "fails", "warning", "excused", "not run", "accepted", "info", "passes"
]
STATUSES: tuple[Status, ...] = get_args(Status)
"""The most urgent first."""
LOOKS: dict[Status, tuple[str, Tone]] = {
    "incomplete": ("!", "bad"),
    "fails": ("✘", "bad"),
    "warning": ("◐", "warn"),
    "excused": ("?", "quiet"),
    "not run": ("○", "quiet"),
    "accepted": ("–", "quiet"),
    "info": ("–", "quiet"),
    "passes": ("✔", "good"),
}


class Text(Struct, frozen=True):
    """A paragraph, or a table's cell."""

    text: str
    tone: Tone = ""


class Code(Struct, frozen=True):
    """Lines to copy, or rows of data. They are never wrapped."""

    lines: Sequence[str]


class SettingsToCopy(Struct, frozen=True):
    """A remedy's settings, as the reader would type them: as flags, or in a notebook's cell."""

    remedy: Remedy
    is_alternative: bool = False

    @property
    def line(self) -> str:
        return "or " * self.is_alternative + flags(self.remedy)


class Table(Struct, frozen=True):
    """The first column holds names."""

    head: Sequence[str]
    rows: Sequence[Sequence[Text]]
    most: int | None = None
    """The rows after so many are folded away."""


class Item(Struct, frozen=True, kw_only=True):
    """A heading with what there is to say about it: a test case, or an annotation, in CI."""

    kind: Literal["query", "cache", "blocker", "input", "compare", "matrix"]
    title: str
    status: Status
    where: str = ""
    facts: Sequence[str] = ()
    parts: "Sequence[Part]" = ()
    rules: str = ""
    """The rules that gave it its status."""
    places: Sequence[str] = ()
    """The lines to annotate."""
    about: Entry | Blocker | None = None


class Ranking(Struct, frozen=True):
    """A numbered list. Each group has one or more items, and then what holds for all of them."""

    groups: "Sequence[Sequence[Part]]"
    start: int = 1


class Section(Struct, frozen=True):
    """Inside an item it has no title, and only keeps its parts together."""

    title: str
    parts: "Sequence[Part]"
    tone: Tone = ""
    is_error: bool = False
    """The command line writes it to standard error, so the terminal's report leaves it out."""


class More(Struct, frozen=True):
    """The rest of a list. It is folded away, and a terminal says `-v lists <what>`, if given."""

    what: str
    parts: "Iterable[Part]"
    lead: str = ""
    """Sentences to put before that."""
    heading: str = ""
    """With one, it is a section. HTML does not fold it, and draws its items, not its table."""


class Detail(Struct, frozen=True):
    """Only for -v and HTML."""

    parts: "Iterable[Part]"
    repeats: bool = False
    """It is said elsewhere too. An annotation or a test case stands alone, and so includes it."""


class PlanPicture(Struct, frozen=True):
    """The planned and the executed operators: those around one finding, or all."""

    entry: Entry
    finding: int | None = None


class TimeSplit(Struct, frozen=True):
    """Where the task time went. Like a `Timing`, it is a picture, and only HTML draws it."""


Part: TypeAlias = (
    Text | Code | SettingsToCopy | Table | Item | Ranking | Section | More | Detail | PlanPicture
) | (TimeSplit | Timing)


class Document(Struct, frozen=True, kw_only=True):
    command: str = ""
    """`compare` or `matrix`."""
    exit_code: int
    answer: Text
    about: str = ""
    """The build, and how many queries."""
    summary: Sequence[Text] = ()
    """What belongs right under the answer."""
    parts: Sequence[Part] = ()

    @property
    def opening(self) -> list[Text]:
        return [self.answer, Text(self.about, "quiet"), *self.summary]


def texts(sentences: Iterable[str | None], tone: Tone = "") -> list[Text]:
    """Empty sentences and repeats are left out."""
    return [Text(sentence, tone) for sentence in dict.fromkeys(sentences) if sentence]


def first_of(parts: Sequence[Part], most: int, what: str) -> list[Part]:
    """So many of them, and the rest folded away."""
    rest = parts[most:]
    return [*parts[:most], More(f"{len(rest):,} more {what}", rest)] if rest[1:] else [*parts]
