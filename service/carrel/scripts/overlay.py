"""Whole listings and searches that take in a script's own changes.

Both tools walk folders on disk. So each runs twice: on the workspace, and on a temporary folder that holds just the
files which the script has written or moved there. The two results are then joined.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

from carrel.documents.cache_folders import scratch_folder
from carrel.jail import WHOLE, Jail, WithinFileError
from carrel.jail.locations import LISTED_AS_FOLDERS
from carrel.scripts.budget import ScriptEndedError
from carrel.scripts.draft import Draft

Result = dict[str, Any]
Walker = Callable[..., Mapping[str, Any]]
"""`list_files` or `search_files`, on a jail."""

MOST_ITEMS = 200_000
_PAGE_ITEMS = 5000
_ITEM_LISTS = ("entries", "matches", "files")


def walk_draft(draft: Draft, walker: Walker, values: dict[str, Any], limit: int | None) -> Result:
    """The whole result of a listing or a search, or its first `limit` items."""
    if draft.is_lent(values["path"]):
        return _all_pages(draft, walker, draft.view, values, limit)
    try:
        with draft.view.locate(values["path"]) as top:
            is_file = top.require() == "file"
            path = top.path
    except WithinFileError:
        return _within_document(draft, walker, values, limit)
    if is_file and "line_counts" in values and path.lower().endswith(LISTED_AS_FOLDERS):
        return _within_document(draft, walker, values, limit)
    if not draft.edits:
        return _all_pages(draft, walker, draft.plan.jail, values, limit)

    deleted, changed, added = draft.differing_paths()
    values = {**values, "path": path}
    prefix = WHOLE.prefix_of(path)
    written = {other for other in changed | added if other == path or other.startswith(prefix)}
    results = []
    if path not in written:
        on_disk = _all_pages(draft, walker, draft.plan.jail, values, None)
        outdated = deleted | changed
        results.append(_only(on_disk, lambda other: other not in outdated))
    if written:
        with _copy_of(draft, written) as jail:
            results.append(_only(_all_pages(draft, walker, jail, values, None), written.__contains__))
    return _first(_joined(results), limit)


def _within_document(draft: Draft, walker: Walker, values: dict[str, Any], limit: int | None) -> Result:
    return _all_pages(draft, walker, draft.view, values, limit)


def _all_pages(draft: Draft, walker: Walker, jail: Jail, values: dict[str, Any], limit: int | None) -> Result:
    pages = []
    count = 0
    while True:
        draft.budget.pace()
        wanted = min(limit - count, _PAGE_ITEMS) if limit else _PAGE_ITEMS
        page = walker(jail, **{**values, "limit": wanted})
        pages.append(page)
        count += sum(len(page.get(name, ())) for name in _ITEM_LISTS)
        if count > MOST_ITEMS:
            raise ScriptEndedError(
                f"A result has more than the limit of {MOST_ITEMS} items.",
                "Give a narrower path or pattern, or a limit.",
            )
        if not page["next_cursor"] or count == limit:
            return _joined(pages)
        values = {**values, "cursor": page["next_cursor"]}


def _joined(results: list[Any]) -> Result:
    """One result with the items of all, in path order."""
    joined: Result = {}
    for result in results:
        for name, value in result.items():
            joined[name] = joined.get(name, []) + value if isinstance(value, list) else value
    if len(results) == 1:
        return joined
    joined.pop("hint", None)  # it is about one of them alone
    joined.pop("files_left", None)
    if "files" in joined:  # a page may end within a file
        counts = Counter[str]()
        for file in joined["files"]:
            counts[file["path"]] += file["count"]
        joined["files"] = [{"path": path, "count": count} for path, count in counts.items()]
    for name in _ITEM_LISTS:
        joined.get(name, []).sort(key=itemgetter("path"))
    return joined


def _only(result: Result, is_wanted: Callable[[str], bool]) -> Result:
    for name in (*_ITEM_LISTS, "skipped"):
        if name in result:
            result[name] = [item for item in result[name] if is_wanted(item["path"])]
    return result


def _first(result: Result, limit: int | None) -> Result:
    for name in _ITEM_LISTS:
        if limit and len(result.get(name, ())) > limit:
            result[name] = result[name][:limit]
            result["truncated"] = True
    return result


@contextmanager
def _copy_of(draft: Draft, paths: set[str]) -> Iterator[Jail]:
    """A jail that holds what the plan has at these paths, and the folders above them."""
    plan = draft.plan
    with (
        scratch_folder(plan.jail.settings, plan.jail.root) as folder,
        Jail(str(folder), plan.jail.settings) as jail,
    ):
        jail.root = plan.jail.root  # so that a document's text is cached, and erased, with the workspace's
        room = int(plan.jail.settings.script_write_bytes)
        for path in sorted(paths):
            draft.budget.pace()
            node = plan.node(path)
            assert node is not None
            with plan.examine_node(node, path) as found:
                room -= found.size
                if room < 0:
                    raise ScriptEndedError(
                        "It has moved or copied too much to list or search it in the same script.",
                        "List or search first, or use Path.glob.",
                    )
                _put(jail, path, node.kind, found.pieces)
        yield jail


def _put(jail: Jail, path: str, kind: str, pieces: Callable[[], Any]) -> None:
    names = path.split("/")
    for depth in range(1, len(names) + 1 if kind == "directory" else len(names)):
        with jail.parent_of("/".join(names[:depth])) as parent:
            if not os.access(parent.name, os.F_OK, dir_fd=parent.folder):
                os.mkdir(parent.name, dir_fd=parent.folder)
    with jail.parent_of(path) as parent:
        if kind == "symlink":
            os.symlink(b"".join(pieces()), parent.name, dir_fd=parent.folder)
        elif kind == "file":
            fd = os.open(parent.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent.folder)
            with open(fd, "wb") as file:
                file.writelines(pieces())
