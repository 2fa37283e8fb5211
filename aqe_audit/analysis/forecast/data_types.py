"""Spark's types, read from how a plan prints them: `array<struct<x:decimal(9,2)>>`."""

import re
from functools import lru_cache

from aqe_audit.engines.support import ANY_TYPE


@lru_cache(maxsize=4096)
def type_name(printed: str) -> str:
    """The type without the details that make no difference to an engine."""
    outer, _, inside = printed.partition("<")
    # Comet compares floats as Spark does only where they are not nested.
    floats = " with floats" * bool(re.search(r"[<:](double|float)[,>]", inside))
    if outer in ("array", "map"):
        return f"{outer}<{re.split('[<(,>]', inside)[0]}>{floats * (outer == 'array')}"
    if outer == "struct":
        return "struct nested" if "<" in inside else outer + floats
    if outer.startswith("string collate"):
        return "collated string"
    # Decimals were tried with few digits and with many. One in between could be like either.
    if digits := precision(outer):
        return "decimal" + " up to 18" * (digits <= 18) + " from 28" * (digits >= 28)
    return re.sub(r"(?s)\(.*|(?<=interval).*", "", outer)


def precision(printed: str) -> int:
    """Of a decimal, and 0 for any other type."""
    found = re.match(r"decimal\((\d+)", printed)
    return int(found[1]) if found else 0


def element_of(printed: str) -> str:
    """The type of an array's elements, or of a map's values."""
    return _parts(printed)[-1] if printed.startswith(("array<", "map<")) else ANY_TYPE


@lru_cache(maxsize=4096)
def fields_of(printed: str) -> dict[str, str]:
    fields = (part.partition(":") for part in _parts(printed))
    return {name.strip("`"): kind for name, _, kind in fields if kind}


def _parts(printed: str) -> list[str]:
    return split_list(printed.partition("<")[2][:-1], "(<", ")>")


def split_list(listed: str, opening: str = "(", closing: str = ")") -> list[str]:
    """Split at the commas that are outside all brackets."""
    items, depth = [""], 0
    for piece in filter(None, re.split(f"([{opening}{closing},])", listed)):
        depth += (piece in opening) - (piece in closing)
        if piece == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += piece
    return items
