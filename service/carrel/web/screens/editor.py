"""The screen that edits a text file.

What others changed meanwhile in other lines is merged. A clash is shown, and never overwritten unseen. The form's
fields say what its text rests on:

    version   the version that it was typed over
    seen      after a clash: the later version whose other changes have been merged into it
    over      the box that says "I have read their changes", which holds that later version
    as_of     the latest change when the file was opened, from which its moves are followed
    encoding  the encoding in which the file was shown
"""

from typing import Any
from urllib.parse import quote

from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.files.notes import is_note
from carrel.files.states import stale_version
from carrel.history.review.editor import EditableText, as_typed, merge_around_clashes, open_text, save_typed
from carrel.history.whereabouts import follow, latest_change
from carrel.text.rereading import reread, samples_of
from carrel.web.case_or_session import CaseOrSession, place_of, workspace_routes
from carrel.web.diffs import diff_table
from carrel.web.encoding_choices import other_readings
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen

_CONFLICTS = ("version_conflict", "already_exists")


@screen(*workspace_routes("/edit"))
def editor(visit: PageVisit) -> Response:
    """Show the saved text or, after a refusal, the typed one.

    A refused text keeps the version that it was typed over, so sending it again is refused again.
    """
    place = place_of(visit)
    failure = visit.failure
    if failure and "text" not in visit.form:
        raise failure
    as_of = latest_change(place.workspace)
    now = follow(place.workspace, visit.path, visit.as_of)
    saved = _saved_text(place, now.path, _named_encoding(visit))
    if not failure:
        # A file that is gone still gets an editor: the tab may hold text that was typed for it.
        is_gone = not (saved or "new" in visit.query)
        opened = {"text": saved.text, "version": saved.version} if saved else {}
        return _render(visit, place, saved, 404 if is_gone else 200, is_gone=is_gone, as_of=as_of, **opened)
    values = _typed_values(visit)
    if failure.code in _CONFLICTS:
        values["conflict"] = True
        if saved and now.fate == "deleted":
            values |= {"is_another_file": True, "seen": "", "diff": diff_table(saved.text, values["text"])}
        elif saved:
            values |= _clash_values(visit, place, saved, values)
    elif failure.code == "invalid_argument" and saved and not saved.encoding.startswith("utf"):
        values["offers_utf8"] = True
        values["samples"] = samples_of(saved.text)
        values["readings"] = other_readings(values["samples"], saved.encoding)
    return _render(visit, place, saved, **values)


@editor.change("save")
def save(visit: PageVisit) -> Response:
    place = place_of(visit)
    form = visit.form
    encoding = _named_encoding(visit)
    if "text" not in form:
        raise CarrelError("invalid_argument", "The form has no text. Nothing was changed.", "Save it again.")
    if _unconfirmed_version(visit):
        raise stale_version(visit.path, exists=True)
    version = _version_typed_over(visit) or None
    utf8_from = form.get("as_utf8")
    is_moved = follow(place.workspace, visit.path, visit.as_of).path != visit.path
    saved = save_typed(
        place.workspace,
        visit.path,
        form["text"],
        version,
        named=encoding,
        utf8_from=utf8_from,
        as_of=visit.as_of,
    )
    notice = "Saved, together with what someone else changed meanwhile." if saved.is_merged else "Saved."
    if is_moved:
        notice += f" It was moved while you were editing, and is now {saved.path}."
    fragment = "#saved"
    if saved.path != visit.path:
        fragment += ":" + quote(place.url("", visit.path), safe="")  # the tab keeps its draft under that name
    notice = " ".join([notice, *saved.warnings])
    return visit.redirect(
        place.url("", saved.path, encoding=None if utf8_from else encoding) + fragment, notice
    )


@editor.action("reread")
def read_in_another_encoding(visit: PageVisit) -> Response:
    """Show the typed text again, as it would be had the file been opened in the encoding of the query."""
    place = place_of(visit)
    path = follow(place.workspace, visit.path, visit.as_of).path
    misread = open_text(place.workspace, path, visit.form.get("encoding") or None)
    saved = open_text(place.workspace, path, _named_encoding(visit))
    values = _typed_values(visit)
    values["text"] = reread(values["text"], misread.text, saved.text)
    return _render(visit, place, saved, is_reread=True, **values)


def _render(
    visit: PageVisit, place: CaseOrSession, saved: EditableText | None, status: int = 200, **values: Any
) -> Response:
    path = saved.path if saved else visit.path
    return visit.render(
        "editor.html", status, place=place, path=path, saved=saved, is_note=is_note(path), **values
    )


def _typed_values(visit: PageVisit) -> dict[str, Any]:
    return {
        "is_typed": True,
        "as_of": visit.form.text("as_of"),
        "text": as_typed(visit.form.text("text")),
        "version": _version_typed_over(visit),
        "seen": _unconfirmed_version(visit),
    }


def _clash_values(
    visit: PageVisit, place: CaseOrSession, saved: EditableText, typed: dict[str, Any]
) -> dict[str, Any]:
    """The text with all of the other's changes that do not clash, and the table of those that do."""
    merged = merge_around_clashes(
        place.workspace,
        typed["text"],
        typed["version"],
        saved,
        seen=typed["seen"],
        named=_named_encoding(visit),
    )
    if merged is None:
        return {"seen": saved.version, "diff": diff_table(saved.text, typed["text"])}
    has_clashes = merged.theirs != merged.ours
    diff = diff_table(merged.theirs if has_clashes else saved.text, merged.ours)
    return {"seen": saved.version, "text": merged.ours, "diff": diff, "is_merged": True}


def _version_typed_over(visit: PageVisit) -> str:
    """The version that the typed text is to replace."""
    return visit.form.get("over", visit.form.text("version"))


def _unconfirmed_version(visit: PageVisit) -> str:
    """The version whose clashes were shown, unless the box has been ticked."""
    return "" if "over" in visit.form else visit.form.text("seen")


def _named_encoding(visit: PageVisit) -> str | None:
    return visit.query.get("encoding") or None


def _saved_text(place: CaseOrSession, path: str, named: str | None) -> EditableText | None:
    try:
        return open_text(place.workspace, path, named)
    except CarrelError as error:
        if error.code != "not_found":
            raise
        return None
