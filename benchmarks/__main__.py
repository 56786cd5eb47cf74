"""Measure Carrel beside its peers. Example: python -m benchmarks rest search --quick

It exits with 1 if a group failed or was skipped, or a target was missed.
"""

import argparse
import os
import signal
import sys
import time

from benchmarks.run_group import Outcome, run

GROUPS = {
    "rest": "Calls over REST",
    "neighbours": "Beside a busy neighbour",
    "shortcuts": "What the shortcuts buy",
    "search": "Search",
    "documents": "Searching PDFs",
    "formats": "Reading each format",
    "ranking": "Ranking passages",
    "passages": "Finding passages",
    "scripts": "Scripts",
    "mcp": "MCP over stdio",
    "history": "History and checkpoints",
    "storage": "What history stores",
    "hosting": "Forks, tokens, references and the webhook",
    "events": "Live events",
    "transfers": "Large transfers",
    "gluster": "Calls on GlusterFS",
    "backup": "Backups",
    "legacy": "Migrating notes",
    "cursor": "Cursor stores",
    "web": "The web page",
    "growth": "Ten times the size",
    "upkeep": "What each workspace adds",
    "memory": "Memory",
}
"""Each is a module here with `rows(bench) -> Iterable[Row]`, and a heading on the page."""

_SUMMARY = {
    Outcome.MET: "Met every target",
    Outcome.MISSED: "Missed a target",
    Outcome.SKIPPED: "Skipped for lack of data",
    Outcome.FAILED: "Failed",
}


def main() -> int:
    options, outcomes = _options(), {}
    os.environ.pop(
        "PYTHONDONTWRITEBYTECODE", None
    )  # an installed program does not compile itself at each start
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that servers and scratch files go too
    for group in options.groups or GROUPS:
        if group in options.skip:
            continue
        print(f"\n{GROUPS[group]} ({group})", flush=True)
        start = time.monotonic()
        outcomes[group] = run(group, GROUPS[group], quick=options.quick, write=options.write)
        print(f"  {time.monotonic() - start:.0f} s", flush=True)
    print()
    for outcome, words in _SUMMARY.items():
        if groups := [group for group in outcomes if outcomes[group] == outcome]:
            print(f"{words}: {', '.join(groups)}")
    if options.check:
        return int(Outcome.FAILED in outcomes.values())
    return int(any(outcomes.values()))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{', '.join(GROUPS)} (default: all)")
    parser.add_argument(
        "--skip", nargs="+", default=[], choices=GROUPS, metavar="GROUP", help="leave these out"
    )
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--quick", action="store_true", help="small sizes and few rounds, to try things out")
    either.add_argument("--write", action="store_true", help="put the figures in docs/performance.md")
    parser.add_argument("--check", action="store_true", help="exit with 1 only if a group fails, as CI does")
    options = parser.parse_args()
    if unknown := [group for group in options.groups if group not in GROUPS]:
        parser.error(f"there is no group {unknown[0]!r}. Choose from {', '.join(GROUPS)}.")
    return options


if __name__ == "__main__":
    sys.exit(main())
