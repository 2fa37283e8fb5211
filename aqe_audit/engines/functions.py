"""Spark's built-in functions. An engine names the Catalyst class, and a user the SQL function.

functions.json has each class's SQL names, the usual one first. It is `SHOW SYSTEM FUNCTIONS` of
Spark 3.5 and 4.1, with the class that `DESCRIBE FUNCTION` gives for each.
"""

import re
from functools import cache
from pathlib import Path

import msgspec

# Classes that no function stands for.
_SYNTAX = {
    "GetTimestamp": "to_date or to_timestamp",
    "SubtractDates": "date - date",
    "SubtractTimestamps": "timestamp - timestamp",
    "TimestampAdd": "timestampadd",
    "TimestampDiff": "timestampdiff",
    "TimeAdd": "timestamp + interval",
    "TimestampAddInterval": "timestamp + interval",
    "DateAddInterval": "date + interval",
    "DateAddYMInterval": "date + interval",
    "TimestampAddYMInterval": "timestamp + interval",
}
# What Spark adds by itself, and prints as a call.
_INTERNAL = re.compile(
    r"alias|ansi_cast|attributereference|boundreference|checkoverflow|checkoverflowinsum"
    r"|createexternalrow|dynamicpruningexpression|getarrayitem|getmapvalue|getstructfield"
    r"|gettimestamp|inset|invoke|knownfloatingpointnormalized|knownnotnull|knownnullable"
    r"|lambdafunction|literal|makedecimal|might_contain|namedlambdavariable|normalizenanandzero"
    r"|precisetimestampconversion|promote_precision|static_invoke|staticinvoke|toprettystring"
    r"|tryeval|unscaledvalue"
)


@cache
def _by_spelling() -> dict[str, tuple[str, str]]:
    """The class and the usual SQL name, by each class and each SQL name in lower case."""
    text = Path(__file__).with_name("functions.json").read_bytes()
    classes = msgspec.json.decode(text, type=dict[str, list[str]])
    classes |= {name: [syntax] for name, syntax in _SYNTAX.items()}
    by_class = {name.lower(): (name, names[0]) for name, names in classes.items()}
    by_name = {each: (name, names[0]) for name, names in classes.items() for each in names}
    return by_class | by_name


def sql_name(name: str) -> str:
    """`regexp_replace` for `RegExpReplace`, `upper` for `ucase`. Any other name stays as it is."""
    return _by_spelling().get(name.lower(), (name, name))[1]


def catalyst_class(name: str) -> str:
    return _by_spelling().get(name.lower(), (name, name))[0]


def is_built_in(name: str) -> bool:
    return name.lower() in _by_spelling() or is_internal(name)


def is_internal(name: str) -> bool:
    return bool(_INTERNAL.fullmatch(name.lower()))
