"""Look a node up in the tables."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from aqe_audit.engines import spark
from aqe_audit.engines.table import Engine
from aqe_audit.plan import Node

Role = Literal["operator", "source", "transition", "wrapper"]

_FIRST_WORD = re.compile(r"\w*")


class NodeKind(Struct, frozen=True):
    role: Role
    family: str
    spark_name: str
    """The Spark node that it is or replaces."""
    native: bool = False
    jvm_shuffle: bool = False


def first_word(name: str) -> str:
    word = _FIRST_WORD.match(name, 0, 200)
    return word[0].removesuffix("Exec") if word else ""


def kind_of(node: Node, engine: Engine | None) -> NodeKind:
    disguised = engine is not None and node.detail.startswith(engine.disguised)
    return _look_up(node.name[:200], engine, disguised)


@lru_cache(maxsize=4096)
def _look_up(name: str, engine: Engine | None, disguised: bool) -> NodeKind:
    word = first_word(name)
    if engine is None or not engine.signature.match(word):
        return NodeKind(*_spark_role(word, name), word, native=disguised)
    spark_name = engine.replaces.get(word) or engine.affixes.sub("", word)
    if word in engine.transitions or spark.TRANSITION.fullmatch(word):
        return NodeKind("transition", "transition", spark_name, native=True)
    if word in engine.wrappers:
        return NodeKind("wrapper", "wrapper", spark_name, native=True)
    role, family = _spark_role(spark_name, spark_name)
    return NodeKind(role, family, spark_name, native=True, jvm_shuffle=word in engine.jvm_shuffles)


def _spark_role(word: str, name: str) -> tuple[Role, str]:
    if spark.TRANSITION.fullmatch(word):
        return "transition", "transition"
    for family, pattern in spark.SOURCES.items():
        if re.match(pattern, word) or re.match(pattern, name):
            return "source", family
    for family, pattern in spark.WRAPPERS.items():
        if re.fullmatch(pattern, word):
            return "wrapper", family
    for family, pattern in spark.OPERATORS.items():
        if re.fullmatch(pattern, word):
            return "operator", family
    return "operator", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", word).lower() or "unknown"
