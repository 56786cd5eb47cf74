"""An agent's edit of a file as a unified diff, which becomes the `diff` of its tool call."""

import hashlib
import re
from difflib import unified_diff

from carrel.cursor.json_values import Object, as_object, as_text, first_text, objects
from carrel.cursor.storage.database import CONTENT, StateDb

FILE_TEXT = "composer.content."
# The arguments and results that a diff says better.
SPELLED_OUT = frozenset(
    ("old_string", "new_string", "edits", "contents", "beforeContentId", "afterContentId", "diff")
)

_KEY = re.compile(rb"composer\.content\.\w+")
_EMPTY = FILE_TEXT + hashlib.sha256().hexdigest()  # Cursor does not always store it
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_PATH_FIELDS = ("relativeWorkspacePath", "path", "file_path", "target_file", "targetFile")
_MARKS = {"added": "+", "removed": "-"}


def content_keys(raw: bytes) -> list[str]:
    """The rows of file text that a message names."""
    return [key.decode() for key in _KEY.findall(raw)]


def add_stated(call: Object) -> None:
    """For an edit that the call itself holds. A replacement's line numbers count from its own start."""
    arguments = as_object(call["arguments"])
    chunks = objects(as_object(as_object(call["result"]).get("diff")).get("chunks"))
    edits = [edit for edit in (arguments, *objects(arguments.get("edits"))) if "new_string" in edit]
    if edits:
        texts = ((as_text(edit.get("old_string")), as_text(edit["new_string"])) for edit in edits)
        _add(call, "".join(_hunks(old and old + "\n", new and new + "\n") for old, new in texts))
    elif call["name"].lower() == "write" and (written := first_text(arguments, "contents")):
        _add(call, _hunks("", written))
    elif stated := list(filter(None, (first_text(chunk, "diffString") for chunk in chunks))):
        _add(call, "".join(f"@@\n{lines.rstrip(chr(10))}\n" for lines in stated))


def add_between(call: Object, before: str, after: str) -> None:
    _add(call, _hunks(before, after))


def add_stored(call: Object, bubble: Object, database: StateDb) -> bool:
    """For an edit whose texts are rows of their own. False if it is one, and nothing is left of them."""
    result = as_object(call["result"])
    if not (result.get("beforeContentId") or result.get("afterContentId")):
        return True
    before, after = (_text(database, result.get(end)) for end in ("beforeContentId", "afterContentId"))
    if before is not None and after is not None:
        add_between(call, before, after)
        return True
    extra = as_object(as_object(bubble.get("toolFormerData")).get("additionalData"))
    if lines := objects(as_object(extra.get("precomputedDiff")).get("lines")):
        marked = (_MARKS.get(as_text(line.get("type")), " ") + as_text(line.get("content")) for line in lines)
        _add(call, "\n".join(("@@", *marked, "")))
    elif after is not None:
        call["result"] = result | {"textAfterTheEdit": after}
    return "diff" in call


def _text(database: StateDb, content_id: object) -> str | None:
    key = FILE_TEXT + as_text(content_id).removeprefix(FILE_TEXT)
    if key in (FILE_TEXT, _EMPTY):
        return ""
    raw = database.raw(key, CONTENT)
    return None if raw is None else raw.decode(errors="replace")


def _hunks(before: str, after: str) -> str:
    lines = list(unified_diff(_LINE.findall(before), _LINE.findall(after)))[2:]
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _add(call: Object, hunks: str) -> None:
    if hunks:
        path = " ".join(first_text(as_object(call["arguments"]), *_PATH_FIELDS).splitlines()) or "file"
        call["diff"] = f"--- {path}\n+++ {path}\n{hunks}"
