"""What a tool's result says beside its items."""

from collections.abc import Iterator, Mapping
from typing import Any

from carrel.client.types import Skipped, SkippedFile


def remarks_on(result: Mapping[str, Any]) -> list[str]:
    """What a model must know of a read or a write, as lines in brackets."""
    remarks = []
    if "unread" in result:
        remarks.append(f"[{result['unread']}]")
    if "encoding_guessed" in result:
        remarks.append(
            f"[The encoding, {result['encoding']}, is a guess, so characters beyond ASCII may be wrong.]"
        )
    return remarks


def skipped_in(result: Mapping[str, Any], top: str) -> Iterator[Skipped]:
    """Each file that it names as not read. Those that it only counts come as one for each cause, at `top`."""
    named: list[Skipped] = result.get("skipped", [])
    yield from named
    for group in result.get("skipped_counts", ()):
        rest = group["count"] - sum(file.get("cause") == group["cause"] for file in named)
        if rest and group["cause"] != "binary":  # those hold no text to miss
            yield SkippedFile(path=top, reason=f"{rest} more here: {group['reason']}.", cause=group["cause"])
    if "unread" in result:
        yield SkippedFile(path=result["path"], reason=result["unread"], cause="partly")
