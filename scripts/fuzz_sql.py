"""Cut random SQL, and stop at a crash, a stall, or a statement that doesn't come back whole.

python scripts/fuzz_sql.py 120 --seed 7
"""

import argparse
import random
import sys
import time

from aqe_audit.errors import AuditError
from aqe_audit.live.workload.splitter import split

STALL_SECONDS = 2
NOISE = (*"';\"`\\\n -/*+r(é\u00a0\ufeff", "--", "/*", "*/", "/*+", "select ", "-- name: x\n")


def well_formed(rng: random.Random) -> str:
    """One statement, with semicolons wherever they don't end it."""

    def without(*banned: str) -> str:
        pieces = rng.choices(NOISE, k=rng.randrange(6))
        return "".join(piece for piece in pieces if not any(mark in piece for mark in banned))

    single, double = without("'", "\\"), without('"', "\\")
    parts = (
        f"'{single}\\''",
        f'"{double}"',
        f"r'{single}\\'",
        f"`{without('`')}`",
        f"/* {without('*', '/')} /* ; */ */",
        "--" + without("\n") + "\n",
    )
    return " ".join(["SELECT", *rng.choices(parts, k=rng.randrange(5)), "1"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, deadline, cases = random.Random(arguments.seed), time.monotonic() + arguments.seconds, 0
    while (began := time.monotonic()) < deadline:
        statements = [well_formed(rng) for _ in range(rng.randrange(1, 5))]
        if [piece.sql for piece in split(";\n".join(statements), "fuzz")] != statements:
            sys.exit(f"Not whole: {statements!r}")
        junk = "".join(rng.choices(NOISE, k=rng.randrange(40))) * rng.choice((1, 1, 1, 2000))
        try:
            split(junk, "fuzz")
        except AuditError as refusal:
            assert refusal.next_step
        if time.monotonic() - began > STALL_SECONDS:
            sys.exit(f"Stalled: {junk[:200]!r}")
        cases += 1
    print(f"{cases:,} cases, no fault")
    return 0


if __name__ == "__main__":
    sys.exit(main())
