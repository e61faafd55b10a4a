"""Time all of djlpy beside the raw library or the fastest peer, and print the worst ratios first.

python benchmarks/wide.py                                  everything
python benchmarks/wide.py readers commands                 some families
python benchmarks/wide.py ops -k 'sum|norm' --case large   some rows
python benchmarks/wide.py --quick                          a rehearsal on tiny inputs
"""

import argparse
import importlib
import statistics
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from rows import Plan, Row
from timing import duration, print_table

FAMILIES = {
    "ops": "ops",
    "gradients": "ops",
    "overhead": "ops",
    "blocks": "blocks",
    "losses": "losses",
    "optimizers": "optimizers",
    "models": "models",
    "interoperability": "interoperability",
    "readers": "readers",
    "saving": "saving",
    "estimators": "estimators",
    "commands": "commands",
}
"""Each family, and the module that has a function of its name."""
GROWTH_SLACK = 2.0
"""Ten times the data falls out of a cache, which alone can double the time of an element."""

Found = list[tuple[str, Row]]


def rows_of(family: str, plan: Plan) -> list[Row]:
    return list(getattr(importlib.import_module(FAMILIES[family]), family)(plan))


def measure(families: list[str], plan: Plan) -> tuple[Found, list[str]]:
    """The rows, and the families that failed, which do not cost the others their results.

    Each runs in a new process, so that none inherits another's threads or settings.
    """
    found, failed = [], []
    for family in families:
        start = time.perf_counter()
        try:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
                rows = process.submit(rows_of, family, plan).result()
        except Exception:
            traceback.print_exc()
            failed.append(family)
            continue
        print(f"{family}: {len(rows)} rows in {time.perf_counter() - start:.0f} s", file=sys.stderr)
        found += [(family, row) for row in rows]
    return found, failed


def print_ratios(found: Found, top: int) -> None:
    """The rows that are furthest over their targets come first."""
    timed = [(family, row) for family, row in found if row.theirs]
    timed.sort(key=lambda pair: pair[1].ours / pair[1].theirs / pair[1].target, reverse=True)
    print_table(
        ["Ratio", "Target", "Family", "Name", "Backend", "Case", "djlpy", "Peer", "Reason"],
        (
            [
                *(f"{row.ours / row.theirs:.2f}", row.target, family, *row[:3]),
                *(duration(row.ours), f"{duration(row.theirs)} {row.peer}", row.reason),
            ]
            for family, row in timed[:top]
        ),
    )


def growths(found: Found) -> Iterator[tuple[float, float, str, Row]]:
    """How many times as long each tenfold case took, and how many its job needs.

    The peer shows where that is over ten: for a product, say, or beyond the caches.
    """
    rows = {(family, *row[:3]): row for family, row in found}
    for family, row in found:
        if (usual := rows.get((family, row.name, row.backend, row.grown_from))) and usual.ours:
            theirs = row.theirs / usual.theirs if row.theirs and usual.theirs else 0
            yield row.ours / usual.ours, max(theirs, 10), family, row


def print_growth(found: Found, top: int) -> None:
    if grown := sorted(growths(found), key=lambda each: each[0] / each[1], reverse=True):
        print_table(
            ["Growth", "The job needs", "Family", "Name", "Backend", "Case", "djlpy"],
            (
                [f"{growth:.1f}", f"{needs:.3g}", family, *row[:3], duration(row.ours)]
                for growth, needs, family, row in grown[:top]
            ),
        )
        over = sum(growth > GROWTH_SLACK * needs for growth, needs, *_ in grown)
        print(f"{over} of {len(grown)} grew over {GROWTH_SLACK:g} times as much as they need.\n")


def print_summary(found: Found, by_case: bool) -> None:
    groups = defaultdict(list)
    for family, row in found:
        groups[family, row.backend, row.case if by_case else "all"].append(row)
    counts = ["Timed", "No peer", "Geometric mean", "Within target", "Over, with a reason", "Over"]
    print_table(
        ["Family", "Backend", "Case", *counts],
        ([*group, *summary(rows)] for group, rows in groups.items()),
    )


def summary(rows: list[Row]) -> list[object]:
    timed = [row for row in rows if row.theirs]
    over = [row for row in timed if row.ours / row.theirs > row.target]
    explained = sum(bool(row.reason) for row in over)
    mean = f"{statistics.geometric_mean(r.ours / r.theirs for r in timed):.2f}" if timed else "-"
    counts = len(timed) - len(over), explained, len(over) - explained
    return [len(timed), len(rows) - len(timed), mean, *counts]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("families", nargs="*", metavar="FAMILY", help=", ".join(FAMILIES))
    add("-k", "--match", default="", metavar="REGEX", help="only the rows whose name matches")
    add("--case", action="append", default=[], help="by default all")
    add("--backend", action="append", default=[], help="by default all that have the device")
    add("--device", default="cpu")
    add("--rounds", type=int, help="by default each family's own number")
    add("--top", type=int, default=40, help="how many rows of each table to print")
    add("--by-case", action="store_true", help="summarise each case apart")
    add("--quick", action="store_true", help="tiny inputs, to try the benchmark")
    given = parser.parse_args()
    if unknown := [family for family in given.families if family not in FAMILIES]:
        parser.error(f"no family is called {unknown[0]}; there are {', '.join(FAMILIES)}")
    choices = given.match, tuple(given.case), tuple(given.backend), given.device
    plan = Plan(*choices, given.rounds, given.quick)
    found, failed = measure(given.families or list(FAMILIES), plan)
    print_ratios(found, given.top)
    print_growth(found, given.top)
    print_summary(found, given.by_case)
    if failed:
        sys.exit(f"These families failed: {', '.join(failed)}.")
    if not found:
        sys.exit("No row has that name and case.")


if __name__ == "__main__":
    main()
