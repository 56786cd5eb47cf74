"""The screen that compares two files, or two versions, and on which the second of them is chosen."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response

from carrel.db.paged_lists import Paging
from carrel.errors import CarrelError
from carrel.files.list_entries import list_files
from carrel.history.compare import FileComparison, compare_versions, sameness
from carrel.history.log import history_page
from carrel.history.review.versions import find_home, version_at
from carrel.text.comparing import Difference, Text
from carrel.text.comparing.paragraphs import Paragraph
from carrel.web.case_or_session import CaseOrSession, place_of, workspace_routes
from carrel.web.human_text import folder_of
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen

_RECENT_CHANGES = Paging(1, 20)
_ENTRIES_SHOWN = 200
_MOST_CHARS = 20_000  # of one difference
_HOLD_PARTS = (".zip", ".eml", ".msg")


class Piece(NamedTuple):
    """Some words of a difference."""

    text: str
    kind: str = "same"
    """Or `removed` or `added`."""


class ShownDifference(NamedTuple):
    """A difference as the template needs it."""

    kind: str
    old_place: str
    new_place: str
    pieces: list[Piece]
    is_cut: bool
    has_other_breaks: bool
    is_tracked: bool


class OfferedVersion(NamedTuple):
    """A version to compare with."""

    version: str
    until: str
    is_newer: bool
    """It came after the version that it would be compared with."""


@screen(*workspace_routes("/compare"), thread_pool="search")
def compare(visit: PageVisit) -> Response:
    """Compare `path` with the newer `other`. Either may have a version. Without `other`, ask for it."""
    place = place_of(visit)
    query = visit.query
    if not query.text("other"):
        return _choose_other(visit, place)
    try:
        comparison = compare_versions(
            place.workspace, visit.path, query.get("version"), query.text("other"), query.get("other_version")
        )
    except CarrelError as error:
        return visit.render("compare.html", error.status, place=place, refusal=error)
    page = visit.paging(50).cut(comparison.differences)
    return visit.render(
        "compare.html",
        place=place,
        refusal=None,
        comparison=comparison,
        differences=page,
        shown=[_shown(difference, comparison) for difference in page["items"]],
        sameness=None if comparison.differences else sameness(comparison),
    )


def _choose_other(visit: PageVisit, place: CaseOrSession) -> Response:
    folder = visit.query.text("folder") or folder_of(visit.path)
    with place.workspace.open() as jail:
        has_file = version_at(jail, visit.path) is not None
        try:
            listing = list_files(jail, folder, limit=_ENTRIES_SHOWN, cursor=visit.query.get("cursor"))
        except CarrelError:
            if "folder" in visit.query:
                raise
            folder = "."  # an earlier version's folder may be gone
            listing = list_files(jail, folder, limit=_ENTRIES_SHOWN)
    own_path, versions = (
        _other_versions(place, visit.path, visit.query.text("version")) if has_file else ("", [])
    )
    return visit.render(
        "compare_with.html",
        place=place,
        path=visit.path,
        folder=folder,
        listing=listing,
        hold_parts=_HOLD_PARTS,
        own_path=own_path,
        versions=versions,
    )


def _other_versions(place: CaseOrSession, path: str, chosen: str) -> tuple[str, list[OfferedVersion]]:
    """What the file that had the version `chosen` is called now, and its latest earlier versions, the newest first."""
    if chosen:
        home = find_home(place.workspace, path, chosen)
        if home.free_path:  # the name is another file's
            return path, []
        path = home.path
    with place.workspace.open() as jail:
        current = version_at(jail, path)
    offered: dict[str, OfferedVersion] = {}
    is_newer = chosen not in ("", current)
    for change in history_page(place.workspace, _RECENT_CHANGES, path)["items"]:
        version = change["previous_version"]
        if version == chosen:
            is_newer = False
        elif version and version != current and change["type"] == "file":
            offered.setdefault(version, OfferedVersion(version, change["at"], is_newer))
    return path, list(offered.values())


def _shown(difference: Difference, comparison: FileComparison) -> ShownDifference:
    old_text = comparison.old.text
    new_text = comparison.new.text
    pieces = []
    room = _MOST_CHARS
    for piece in _pieces_of(difference):
        if piece.text and room > 0:
            pieces.append(piece._replace(text=piece.text[:room]))
        room -= len(piece.text)
    return ShownDifference(
        kind=difference.kind,
        old_place=_place_of(difference.old, old_text),
        new_place=_place_of(difference.new, new_text),
        pieces=pieces,
        is_cut=room < 0,
        has_other_breaks=difference.has_other_breaks and not (old_text.is_printed or new_text.is_printed),
        is_tracked=any(paragraph.line in new_text.tracked_lines for paragraph in difference.new),
    )


def _pieces_of(difference: Difference) -> list[Piece]:
    """A difference as a redline."""
    old = difference.old_text
    new = difference.new_text
    if difference.kind == "marks renumbered":
        return [Piece("The marks of notes, comments or tracked changes have other numbers.")]
    if difference.kind == "renumbered":
        return [
            Piece(_labels(difference.old), "removed"),
            Piece(" "),
            Piece(_labels(difference.new), "added"),
        ]
    if difference.kind == "moved" and not difference.is_reworded:
        return [Piece(new)]
    if not difference.is_reworded:
        return [Piece(old, "removed"), Piece(new, "added")]
    pieces = []
    shown_until = 0
    for hunk in difference.changed_words():
        pieces.append(Piece(old[shown_until : hunk.start]))
        pieces.append(Piece(old[hunk.start : hunk.end], "removed"))
        pieces.append(Piece(new[hunk.new_start : hunk.new_end], "added"))
        shown_until = hunk.end
    return [*pieces, Piece(old[shown_until:])]


def _labels(paragraphs: Sequence[Paragraph]) -> str:
    first = paragraphs[0].label.strip("# \t")
    last = paragraphs[-1].label.strip("# \t")
    return first if len(paragraphs) == 1 else f"{first} to {last}"


def _place_of(paragraphs: Sequence[Paragraph], text: Text) -> str:
    """Where some paragraphs start: on which page, sheet or slide if the text has those, and else at which line."""
    if not paragraphs:
        return ""
    line = paragraphs[0].line
    if len(text.pages) > 1:
        return f"{text.page_unit} {bisect_right(text.pages, line)}"
    return f"line {line}"
