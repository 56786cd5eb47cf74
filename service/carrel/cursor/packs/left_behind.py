"""Saying what a pack's chats have in `~/.cursor`, which does not travel: transcripts, plans, canvases and outputs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from carrel.cursor.catalog import Catalog
from carrel.cursor.json_values import as_list, as_object, as_text, inner_values
from carrel.cursor.results import CursorProblem
from carrel.errors import quoted

_PLAN_REGISTRY = "composer.planRegistry"
_MOST_NAMED_FILES = 5
# The folders, each with what people call its files.
_KINDS = {"plans": "Plans", "canvases": "Canvases", "agent-tools": "Long outputs of tools"}
_FILE_IN_HOME = re.compile(
    rb"\.cursor[/\\]+(?:projects[/\\]+[^/\\\"]+[/\\]+)?(plans|canvases|agent-tools)[/\\]+([^/\\\"\s]{1,200}\.\w+)"
)


def not_packed(detail: str, hint: str = "The rest was packed.") -> CursorProblem:
    return {"code": "not_packed", "detail": detail, "hint": hint}


def files_named_in(row: bytes) -> Iterator[tuple[str, str]]:
    """The folder and the name of each such file whose path is in one of a chat's rows."""
    for folder, name in _FILE_IN_HOME.findall(row):
        yield folder.decode(), name.decode(errors="replace")


def files_left_behind(
    catalog: Catalog, chat_ids: set[str], named_files: Iterable[tuple[str, str]]
) -> Iterator[CursorProblem]:
    """One problem for each kind of file, however many chats there are. `named_files` is from `files_named_in`."""
    names = defaultdict(set)
    for folder, name in named_files:
        names[folder].add(name)
    names["plans"].update(_registered_plans(catalog, chat_ids))
    for folder, kind in _KINDS.items():
        if names[folder]:
            hint = f"To keep them, copy them from “{folder}” under the .cursor folder of the old machine."
            yield not_packed(f"{kind} were not packed: {_listed(names[folder])}.", hint)
    if count := len(chat_ids & catalog.content.transcripts.keys()):
        detail = f"The transcripts that Cursor keeps beside these chats were not packed ({count})."
        yield not_packed(detail, "They repeat the chats' messages, which were.")


def _registered_plans(catalog: Catalog, chat_ids: set[str]) -> Iterator[str]:
    """The file names of the plans that these chats have made, edited or used."""
    for plan in map(as_object, inner_values(catalog.global_db.json_or_none(_PLAN_REGISTRY))):
        users = [plan.get("createdBy"), *as_list(plan.get("editedBy")), *as_list(plan.get("referencedBy"))]
        if not chat_ids.isdisjoint(map(as_text, users)):
            yield as_text(plan.get("id")) + ".plan.md"


def _listed(names: set[str]) -> str:
    listed = ", ".join(map(quoted, sorted(names)[:_MOST_NAMED_FILES]))
    more = len(names) - _MOST_NAMED_FILES
    return f"{listed} and {more} more" if more > 0 else listed
