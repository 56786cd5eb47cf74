"""Picks out what a tool's result says beside its content: files that were skipped, and encodings that were guessed.

The client, its adapters and `carrel files` use these to pass such remarks on.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from carrel.client.types import Skipped, SkippedFile


def remarks_on(result: Mapping[str, Any]) -> list[str]:
    """What a model must know of a read or a write, as lines in brackets."""
    remarks = [f"[{warning}]" for warning in result.get("warnings", ())]
    if "unread" in result:
        remarks.append(f"[{result['unread']}]")
    if "encoding_guessed" in result:
        remarks.append(
            f"[The encoding, {result['encoding']}, is a guess, so characters beyond ASCII may be wrong.]"
        )
    return remarks


def skipped_in(result: Mapping[str, Any], top: str) -> Iterator[Skipped]:
    """Each file that a result names as not read. Those that it only counts come as one for each cause, at `top`."""
    named: list[Skipped] = result.get("skipped", [])
    yield from named
    for group in result.get("skipped_counts", ()):
        cause = group["cause"]
        if cause == "binary":  # those hold no text to miss
            continue
        named_in_group = [file for file in named if file.get("cause") == cause]
        if unnamed := group["count"] - len(named_in_group):
            yield SkippedFile(path=top, reason=f"{unnamed} more here: {group['reason']}.", cause=cause)
    if "unread" in result:
        yield SkippedFile(path=result["path"], reason=result["unread"], cause="partly")
