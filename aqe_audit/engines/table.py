"""The shape of an engine's table. An engine is data: no logic belongs in its file."""

import re
from collections.abc import Container
from typing import Literal

from msgspec import Struct

from aqe_audit.report import Remedy

DIFFERS = "results can differ from Spark's"
DELETION_VECTORS = "Delta deletion vector"
"""Among an engine's `unread_formats`: Delta tables whose deleted rows are marked, not removed."""
DELTA_LOG = "Delta's transaction log"
"""The subject of the queries with which Delta reads its log. They are not the user's to change."""


class KnownRemedy(Struct, frozen=True):
    """A remedy on engine versions from `since` up to `before`.

    A case is a rule, `pruning`, `relation`, `strict Kryo`, `scan FORMAT`, `source NODE`
    or `write FORMAT`.
    """

    cases: tuple[str, ...]
    remedy: Remedy
    since: str | None = None
    before: str | None = None
    spark_3: bool | None = None
    """Whether it is only for Spark 3, or only for later ones."""


class KnownFault(Struct, frozen=True):
    """What goes wrong with any one of `settings`, on engine versions up to `before`.

    scripts/benchmark/remedy_answers.py looks for these.
    """

    settings: dict[str, str]
    what: str
    before: str
    is_silent: bool = True
    """The query returns a wrong result. Otherwise it fails."""


Meaning = Literal[
    "expression",
    "jvm-expression",
    "python-udf",
    "scala-udf",
    "setting",
    "format",
    "cache-format",
    "pruning",
    "operator",
    "follows-input",
    "follows-consumer",
    "nothing",
]
"""What a reason blames. `follows-...` only blames the operator beneath or above."""


class ReasonPattern(Struct, frozen=True):
    """One whole sentence of an engine's. A group called `subject` holds what it names."""

    meaning: Meaning
    pattern: str
    subject: str = ""
    """The subject, if the sentence names none. `a|b` means whichever the operator calls."""
    settings: dict[str, str] = {}
    """The remedy, where the sentence doesn't say `Set KEY=VALUE` or `KEY is disabled`."""


Covers = Literal["itself", "part", "inputs", "block"]
"""What a timer holds: all of the node's own work; a part of that; the node with its inputs in the
stage; or a generated block with its inputs, and perhaps with its consumer."""


class Timer(Struct, frozen=True):
    """SQL metrics that hold task time. Those of a node that match one Timer are added up.

    Two Timers that both cover `itself` measure the same work, so only the larger counts.
    """

    covers: Covers
    metric: str
    """A pattern for the metric's name."""
    node: str = ".*"
    """A pattern for the name of the Spark node that the metric's node is, or replaces."""


class LogMessage(Struct, frozen=True, kw_only=True, eq=False):
    """One kind of message in a driver log, about a node or about a whole tree."""

    marker: str
    """Words of its first line that no JSON encoder escapes."""
    start: str = ""
    """A pattern for where it starts, if that is before the marker."""
    continues: re.Pattern[str] | None = None
    """Matches the further lines that belong to it."""
    is_tree: bool = False
    pattern: str = ""
    """For a node: finds `node` and `reason`, and perhaps `detail` and that it is a `write`.

    Without `node`, the message is about a whole query."""
    advice: str = ""
    """For a message about a whole query: what to tell the user."""
    names_classes: bool = False
    """`node` is the class of an operator or an expression, rather than a name in a plan."""
    separator: str = ""
    """What stands between several reasons."""
    knock_on: str = "(?!)"
    """Finds the reasons that only follow from another message."""
    left_out: tuple[bytes, bytes] | None = None
    """A logger's name, and words that mark one of its entries as no query of the user's."""


class ReasonTag(Struct, frozen=True):
    """A TreeNodeTag that the engine sets, on versions from `since` up to `before`."""

    name: str
    before: str | None = None
    on_logical_plan: bool = False
    since: str | None = None
    holds: Literal["reasons", "hints", "nothing of use"] = "reasons"
    prefix: str = ""
    """For a tag that holds bare names: the words that the engine prints before them."""


class Maven(Struct, frozen=True):
    """Where published builds are. `artifact` is filled in with {spark} and {scala}."""

    group: str
    artifact: str
    platforms: tuple[str, ...]
    """Values of `sys.platform` that the published jars run on."""
    known_lines: tuple[str, ...]
    """Spark lines known to have a build, newest first. Only used to advise."""


class OffSwitches(Struct, frozen=True):
    """The settings that leave one kind of expression or operator to Spark, when they are false."""

    expression: str | None = None
    """`{}` stands for the Catalyst class."""
    operators: dict[str, str] = {}
    """By a pattern for the node's name. `{}` stands for its group, starting in lower case.

    A setting that was renamed has its keys separated by spaces, the newest first.
    """

    def for_operator(self, node: str, known: Container[str] = ()) -> str | None:
        """`known` are the keys that this version of the engine lists."""
        for pattern, keys in self.operators.items():
            if found := re.fullmatch(pattern, node):
                names = keys.format(
                    *(name[0].lower() + name[1:] for name in found.groups())
                ).split()
                return next((key for key in names if key in known), names[-1])
        return None


class Unencrypted(Struct, frozen=True, kw_only=True):
    """What the engine writes to local disk readably, although Spark's I/O encryption is on."""

    shuffles: str
    """A pattern for its nodes that write such files in every run."""
    spilling: str
    """A pattern for those that do when memory is short."""
    no_spills: dict[str, str]
    """Settings under which a query fails instead of spilling."""
    remedy: Remedy
    """It leaves all those nodes to Spark. Every launch with that encryption gets its settings."""


class Launch(Struct, frozen=True, kw_only=True):
    """How a session loads the engine, and how to tell that it did."""

    settings: dict[str, str]
    entry_class: str
    java_options: tuple[str, ...] = ()
    maven: Maven | None = None
    native_check: str | None = None
    """A static method that returns true once the native library has loaded."""
    switches: dict[str, str] = {}
    """Settings that turn the engine off, with the value that does it."""
    suspects: dict[str, str] = {}
    """Settings that may turn it off, depending on its version and on other settings."""
    defaults: dict[str, str] = {}
    """The engine's defaults among its remedies, which only help where the user changed them."""
    native_library: str | None = None
    """The library's path in the jar, by {machine}. Unpacked once, it needn't be at every start."""
    reason_tags: tuple[ReasonTag, ...] = ()
    out_of_memory: str | None = None
    """A pattern for its error when off-heap memory runs out, with the group `operator`."""
    memory_overhead_mib: int = 0
    """What an executor needs for it beyond the heap, the off-heap memory and Spark's overhead."""
    memory_settings: tuple[str, ...] = ()
    """Those that decide how much off-heap memory one task gets."""
    list_settings: str | None = None
    """Java that adds to the list `settings` the fields of each `engines.settings.Setting`."""
    cache_format: tuple[str, str] | None = None
    """The setting that at start-up gives caches the engine's format, and its serializer's class."""


class Engine(Struct, frozen=True, kw_only=True, eq=False):
    """All that aqe-audit knows of one engine. Node names are first words, without `Exec`."""

    name: str
    title: str
    signature: re.Pattern[str]
    """Matches the names of the engine's nodes."""
    affixes: re.Pattern[str]
    """What to cut from such a name to get the name of the Spark node it replaces."""
    replaces: dict[str, str] = {}
    """Names that don't follow that convention."""
    transitions: frozenset[str] = frozenset()
    wrappers: frozenset[str] = frozenset()
    jvm_shuffles: frozenset[str] = frozenset()
    disguised: tuple[str, ...] = ()
    """How the text of a native node starts when its name is Spark's."""
    initial_plan: Literal["native", "spark", "either"]
    """What AQE's initial plan looks like; only a native one can be the reference."""
    needs_native_input: bool = False
    timers: tuple[Timer, ...] = ()
    """The timers of its own nodes. The first that matches a metric counts, then Spark's do."""
    loaded_by: dict[str, str] = {}
    """Settings that load the engine, with a part of the value that shows it."""
    version_setting: str | None = None
    version_pattern: re.Pattern[str] = re.compile(r".+")
    """The part of that setting's value that is the version."""
    jar_name: re.Pattern[str] | None = None
    """Finds `version`, and where the name tells, `spark` and `scala`, in the jar's file name."""
    build_event: str | None = None
    launch: Launch | None = None
    remedies: tuple[KnownRemedy, ...] = ()
    """The best first. Only those that no reason names, or that a log may lack."""
    faults: tuple[KnownFault, ...] = ()
    reasons: tuple[ReasonPattern, ...] = ()
    """In order: each takes its sentences out of the text, and leaves `\\0` in their place."""
    log_messages: tuple[LogMessage, ...] = ()
    logs_reasons: bool = True
    """Otherwise `log_messages` only serve to recognise its driver log."""
    changes_results: dict[str, str] = {}
    """Parts of the keys of settings that can change results, with how, unless a reason says it."""
    unencrypted: Unencrypted | None = None
    off_switches: OffSwitches = OffSwitches()
    for_heavy_operators: tuple[str, ...] = ()
    """Settings that in the benchmark only pay beneath an aggregate, a join, a sort or a window."""
    cannot_spill: tuple[str, ...] = ()
    """Settings that replace an operator which spills to disk with one that fails instead."""
    stage_settings: tuple[str, ...] = ()
    """Settings whose only effect is that a cache stage is treated like a plain cache scan."""
    unread_formats: tuple[str, ...] = ()
    """File formats that it does not scan natively."""
    lacks: dict[str, str | None] = {}
    """Patterns for the operators that it cannot run, with the version from which it can.

    A pattern is matched against name and arguments. Its groups, joined, name the blocker.
    """
    runs_streams: bool = True
    """Whether it converts the plan of a streaming query."""
    ansi_switch: str | None = None
    """Unless this setting is false, the engine leaves every query to Spark in ANSI mode."""
    explain_provider: str | None = None
    """The class for `spark.sql.extendedExplainProviders` that prints its reasons."""
    reasons_in_logs: str = "Run the query with `aqe-audit run` to get the engine's reason."
    reasons_in_text: str = "Run the query with `aqe-audit run` to get the engine's reason."
    """How to get the reasons that an event log, or a plan text, lacks."""
