"""Plans as Spark prints them and as people paste them.

lines -> finder -> tree | indented -> formatted -> checks -> reader
"""

from aqe_audit.sources.text.reader import NoPlanError, numbered, parse_plan, read_plans

__all__ = ["NoPlanError", "numbered", "parse_plan", "read_plans"]
