"""The web page's download of a pack of Cursor's chats, the screen that unpacks one, and the upload that feeds it.

An uploaded pack waits in the cache while the admin chooses its destinations. Each admin has at most one.
"""

import re
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from carrel import cursor, durable
from carrel.accounts.tokens import Caller
from carrel.cursor.listings import read_overview
from carrel.cursor.packs.destinations import NO_WORKSPACE, source_name
from carrel.cursor.packs.pack_file import read_pack
from carrel.cursor.packs.packing import gather
from carrel.cursor.problems import abridge_problems
from carrel.cursor.results import Packed, Unpacked
from carrel.errors import CarrelError
from carrel.http.cursor_packs import download_of, receive_pack
from carrel.http.json import Json
from carrel.http.problems import as_error
from carrel.http.request_state import cursor_store_of, dispatcher_of
from carrel.web import guards, human_text
from carrel.web.cursor_names import CursorNames, naming_refusals
from carrel.web.page_visit import PageVisit, url
from carrel.web.screen import FAILURES, add_routes, finish, screen

_WAITING_SECONDS = 24 * 3600
_PACK_NAME = re.compile(r"[0-9a-f]{32}")


def download_or_warn(visit: PageVisit, chat_ids: list[str]) -> Response:
    """A pack of these chats. If it lacks anything, a screen says so first."""
    store = visit.store
    with gather(cursor_store_of(store), chat_ids, None, False, store.data.root) as (pack, report):
        if not report["problems"] or visit.form.text("anyway"):
            return download_of(store, pack)
    problems = _names(visit, report["results"]).problems(abridge_problems(report["problems"]))
    return visit.render("cursor_pack.html", results=report["results"], problems=problems)


def _names(visit: PageVisit, results: Sequence[Packed | Unpacked]) -> CursorNames:
    in_pack = {result["session_id"]: result["name"] for result in results}
    return CursorNames.of(read_overview(cursor_store_of(visit.store)), in_pack)


@screen("/cursor/unpack", audience="admins", thread_pool="search")
def unpack(visit: PageVisit) -> Response:
    """Asks for a pack, and once there is one, for the workspace that each of its folders goes to."""
    overview = read_overview(cursor_store_of(visit.store))
    _remove_old_packs(visit)
    file = _uploaded_file(visit)
    if file is None:
        return visit.render("cursor_unpack.html", sources=None)
    with file.open("rb") as opened, read_pack(opened) as pack:
        sources = Counter(source_name(chat.workspace) or NO_WORKSPACE for chat in pack.chats)
        with_folder = {
            source_name(chat.workspace) for chat in pack.chats if chat.workspace and chat.workspace.path
        }
    destinations = [item for item in overview.workspaces["items"] if item["id"] in overview.destination_ids]
    return visit.render(
        "cursor_unpack.html",
        overview=overview,
        sources=sources,
        with_folder=with_folder,
        destinations=destinations,
        chosen=_chosen(visit),
    )


@unpack.action("preview")
@naming_refusals
def preview(visit: PageVisit) -> Response:
    return _unpack(visit, dry_run=True)


@unpack.action("run")
@naming_refusals
def run(visit: PageVisit) -> Response:
    return _unpack(visit, dry_run=False)


def _unpack(visit: PageVisit, *, dry_run: bool) -> Response:
    file = _uploaded_file(visit)
    if file is None:
        raise CarrelError("not_found", "The pack is no longer on the server.", "Choose its file again.")
    chosen = _chosen(visit)
    report = cursor.unpack(
        cursor_store_of(visit.store),
        file,
        folders={source: workspace_id for source, workspace_id in chosen.items() if workspace_id},
        dry_run=dry_run,
        data_dir=visit.store.data.root,
    )
    if not dry_run:
        file.unlink(missing_ok=True)
    problems = abridge_problems(report["problems"])
    names = _names(visit, report["results"])
    return visit.render("cursor_unpacked.html", report=report, chosen=chosen, problems=problems, names=names)


def _chosen(visit: PageVisit) -> dict[str, str]:
    """The id of the workspace that the form gives each of the pack's folders. It is empty if none is chosen."""
    return dict(zip(visit.form.paths("source"), visit.form.getlist("destination"), strict=False))


def _folder(visit: PageVisit) -> Path:
    return visit.store.data.cache / "cursor-packs"


def _file(visit: PageVisit, name: str) -> Path:
    return _folder(visit) / f"{visit.user.id}.{name}"


def _uploaded_file(visit: PageVisit) -> Path | None:
    name = visit.query.text("pack")
    return _file(visit, name) if _PACK_NAME.fullmatch(name) and _file(visit, name).exists() else None


def _remove_old_packs(visit: PageVisit) -> None:
    for file in _folder(visit).glob("*"):
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < time.time() - _WAITING_SECONDS:
                file.unlink()


async def upload(request: Request) -> Response:
    """Keep the body as the admin's pack, and answer with the screen to go on to."""
    visit = PageVisit(request)
    try:
        response = Json({"next": url("/cursor/unpack", pack=await _receive(visit))})
    except FAILURES as failure:
        error = as_error(failure)
        response = Json({"detail": human_text.detail(error), "hint": human_text.hint(error)}, error.status)
    return finish(visit, response)


async def _receive(visit: PageVisit) -> str:
    request = visit.request
    dispatcher = dispatcher_of(request)
    guards.require_same_origin(request)
    if not guards.is_form_token(request.headers.get("carrel-form-token", ""), visit.sign_in):
        raise CarrelError("unauthorized", "This page's sign-in has ended.", "Reload it, and try again.")
    await dispatcher.call("write", partial(_admit, visit), lambda _: _make_room(visit))
    name = secrets.token_hex(16)
    with durable.drafting(_file(visit, f"{name}.partial")) as draft:
        with draft.open("wb") as file:
            await receive_pack(request, file)
        await dispatcher.call("search", partial(_admit, visit), lambda _: _keep(draft, _file(visit, name)))
    return name


def _admit(visit: PageVisit) -> Caller:
    visit.identify()
    caller = visit.require_caller()
    caller.require_admin()
    cursor_store_of(visit.store)
    return caller


def _make_room(visit: PageVisit) -> None:
    _folder(visit).mkdir(mode=0o700, parents=True, exist_ok=True)
    for earlier in _folder(visit).glob(f"{visit.user.id}.*"):
        earlier.unlink(missing_ok=True)


def _keep(draft: Path, file: Path) -> None:
    """Give an upload its name, if it is a whole pack."""
    with draft.open("rb") as opened, read_pack(opened):
        draft.replace(file)


add_routes(("/cursor/packs",), upload, "PUT")
