"""Small pieces of English that messages share."""

from collections.abc import Mapping, Sequence


def counted(number: int, noun: str) -> str:
    """`1 query`, `2 queries`."""
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def shortened(text: str, most: int) -> str:
    """The ellipsis also lets redaction know a secret that was cut short."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def listed(items: Sequence[str], most: int = 5) -> str:
    """`a, b and c`; a long list ends in `and 7 more`."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def spelled(settings: Mapping[str, str]) -> str:
    """`a=1 b=2`, as --try takes them."""
    return " ".join(f"{key}={value}" for key, value in settings.items())
