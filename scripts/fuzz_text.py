"""Mutate plans, driver logs and notebooks, and stop at a crash, a stall or a cut that is native.

python scripts/fuzz_text.py 120 --seed 7 [PLAN.txt ...]
"""

import argparse
import random
import sys
import time
import traceback
from pathlib import Path

from aqe_audit.errors import AuditError
from aqe_audit.inspection.texts import audit_text

TESTS = Path(__file__).parents[1] / "tests"
SAMPLES = sorted(
    path
    for pattern in ("sources/text/plans/*.txt", "fixtures/*/*.log", "fixtures/*/*.ipynb")
    for path in TESTS.glob(pattern)
)
STALL_SECONDS = 2
TOKENS = (
    *"\n\t |()[]#*:>\\",
    *("+- ", ":- ", ":  ", "   ", "\\n", "...", "```", " (1)", "(unknown) ", ",Some(t)"),
    *("== Physical Plan ==\n", "+- == Final Plan ==\n", "+- == Initial Plan ==\n"),
    *("== Extended Information ==\n", "Final plan:\n", "Initial plan:\n", "Details\n"),
    *("AdaptiveSparkPlan isFinalPlan=true", "CachedRDDBuilder(", " [COMET: ", "Subquery:1 "),
)


def verdicts(text: str) -> list[str]:
    try:
        result = audit_text(iter([text.encode()]), "fuzz", "comet")
        return [entry.verdict for entry in result.listed]
    except AuditError:
        return []


def cut(text: str, rng: random.Random) -> str:
    """Lose the start, the end, or a run of whole lines."""
    lines = text.splitlines(keepends=True)
    first, last = sorted(rng.choices(range(len(lines) + 1), k=2))
    point = rng.randint(0, len(text))
    return rng.choice([text[:point], text[point:], "".join(lines[:first] + lines[last:])])


def mutate(text: str, other: str, rng: random.Random) -> str:
    for _ in range(rng.randint(1, 6)):
        start, source = rng.randint(0, len(text)), rng.randint(0, len(other))
        inserted = rng.choice(
            [rng.choice(TOKENS) * rng.choice([1, 1, 2, 500]), other[source : source + 400], ""]
        )
        text = text[:start] + inserted + text[start + rng.choice([0, 1, 3, 80]) :]
    return text


def fault(text: str, *, may_be_native: bool) -> str | None:
    started = time.process_time()
    try:
        found = verdicts(text)
    except Exception:
        return traceback.format_exc()
    if time.process_time() - started > STALL_SECONDS:
        return "Reading stalled."
    return "A cut text is native." if "native" in found and not may_be_native else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("plans", type=Path, nargs="*", default=SAMPLES)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_intermixed_args()
    rng = random.Random(arguments.seed)
    texts = [path.read_text() for path in arguments.plans]
    native = {text for text in texts if "native" in verdicts(text)}
    deadline = time.monotonic() + arguments.seconds
    runs = 0
    while time.monotonic() < deadline:
        runs += 1
        original, only_cut = rng.choice(texts), rng.random() < 0.4
        text = cut(original, rng) if only_cut else mutate(original, rng.choice(texts), rng)
        if problem := fault(text, may_be_native=original in native or not only_cut):
            print(text)
            print(f"Run {runs}, on the text above: {problem}", file=sys.stderr)
            return 1
    print(f"{runs:,} texts, no fault.", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
