"""Giving an agent's tool call the `diff` of the file that it edited.

Cursor stores an edit in one of three ways: in the call's own arguments or result (`add_stated`), as the
file's whole text before and after (`add_between`), or as the keys of rows that hold those texts (`add_stored`).
"""

import hashlib
import re

from carrel.cursor.json_values import Object, as_object, as_text, first_text, objects
from carrel.cursor.storage.database import CONTENT, StateDb
from carrel.text.diffs import Comparison

FILE_TEXT = "composer.content."
"""The start of the key of a row that holds a file's text. The rest is the text's SHA-256."""

SPELLED_OUT = frozenset(
    ("old_string", "new_string", "edits", "contents", "beforeContentId", "afterContentId", "diff")
)
"""The arguments and results that a diff says better."""

_FILE_TEXT_KEY = re.compile(rb"composer\.content\.\w+")
_EMPTY_TEXT_KEY = FILE_TEXT + hashlib.sha256().hexdigest()  # Cursor does not always store this row
_LINE_WITH_END = re.compile(r"[^\n]*\n|[^\n]+")
_PATH_FIELDS = ("relativeWorkspacePath", "path", "file_path", "target_file", "targetFile")
_MARKS = {"added": "+", "removed": "-"}


def content_keys(raw: bytes) -> list[str]:
    """The keys of the rows of file text that a stored message names."""
    return [key.decode() for key in _FILE_TEXT_KEY.findall(raw)]


def add_stated(call: Object) -> None:
    """Add the diff of an edit that the call itself holds. A replacement's line numbers count from its own start."""
    arguments = as_object(call["arguments"])
    candidates = [arguments, *objects(arguments.get("edits"))]
    replacements = [edit for edit in candidates if "new_string" in edit]
    written = first_text(arguments, "contents")
    if replacements:
        _set_diff(call, "".join(map(_hunks_of_replacement, replacements)))
    elif call["name"].lower() == "write" and written:
        _set_diff(call, _hunks("", written))
    else:
        _set_diff(call, _hunks_in_result(as_object(call["result"])))


def add_between(call: Object, before: str, after: str) -> None:
    """Add the diff of a file's whole text before and after the call."""
    _set_diff(call, _hunks(before, after))


def add_stored(call: Object, bubble: Object, database: StateDb) -> bool:
    """Add the diff of an edit whose texts are rows of their own.

    Returns False if the call is such an edit, and too little is left of it to make a diff.
    """
    result = as_object(call["result"])
    if not (result.get("beforeContentId") or result.get("afterContentId")):
        return True
    before = _stored_text(database, result.get("beforeContentId"))
    after = _stored_text(database, result.get("afterContentId"))
    if before is not None and after is not None:
        add_between(call, before, after)
        return True
    if precomputed := _precomputed_hunk(bubble):
        _set_diff(call, precomputed)
    elif after is not None:
        call["result"] = result | {"textAfterTheEdit": after}
    return "diff" in call


def _stored_text(database: StateDb, content_id: object) -> str | None:
    key = FILE_TEXT + as_text(content_id).removeprefix(FILE_TEXT)
    if key in (FILE_TEXT, _EMPTY_TEXT_KEY):
        return ""
    raw = database.raw(key, CONTENT)
    return None if raw is None else raw.decode(errors="replace")


def _hunks_of_replacement(edit: Object) -> str:
    old = as_text(edit.get("old_string"))
    new = as_text(edit["new_string"])
    return _hunks(_with_line_end(old), _with_line_end(new))


def _with_line_end(text: str) -> str:
    return text + "\n" if text else ""


def _hunks_in_result(result: Object) -> str:
    """The hunks that Cursor itself wrote into a call's result. They have no line numbers."""
    hunks = ""
    for chunk in objects(as_object(result.get("diff")).get("chunks")):
        if lines := first_text(chunk, "diffString"):
            hunks += "@@\n" + lines.rstrip("\n") + "\n"
    return hunks


def _precomputed_hunk(bubble: Object) -> str:
    """The hunk that Cursor keeps for its own display of the edit, if any."""
    tool_data = as_object(bubble.get("toolFormerData"))
    precomputed = as_object(as_object(tool_data.get("additionalData")).get("precomputedDiff"))
    marked = ""
    for line in objects(precomputed.get("lines")):
        mark = _MARKS.get(as_text(line.get("type")), " ")
        marked += mark + as_text(line.get("content")) + "\n"
    return "@@\n" + marked if marked else ""


def _hunks(before: str, after: str) -> str:
    """The body of a unified diff that `patch` takes: nothing is cut, and line ends count."""
    comparison = Comparison(_LINE_WITH_END.findall(before), _LINE_WITH_END.findall(after))
    output = []
    for line in comparison.lines():
        output.append(line.mark + line.text)
        if line.kind == "header":
            output.append("\n")
        elif not line.text.endswith("\n"):
            output.append("\n\\ No newline at end of file\n")
    return "".join(output)


def _set_diff(call: Object, hunks: str) -> None:
    if hunks:
        named = first_text(as_object(call["arguments"]), *_PATH_FIELDS)
        path = " ".join(named.splitlines()) or "file"
        call["diff"] = f"--- {path}\n+++ {path}\n{hunks}"
