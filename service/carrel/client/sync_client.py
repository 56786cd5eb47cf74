"""The sync client. Each method is its async namesake, run to its end over a blocking connection."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, Self, TypeVar, Unpack, cast, overload

import httpx

from carrel.client.async_client import RETRIES, TIMEOUT, AsyncClient
from carrel.client.session import AsyncSession
from carrel.client.tools import SearchOptions
from carrel.client.transports import Blocking, finish
from carrel.client.types import FileCount, Match, SessionInfo
from carrel.client.workspace import AsyncWorkspace

P = ParamSpec("P")
T = TypeVar("T")


def _waits(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> T:
        return finish(method(self._core, *arguments, **options))

    return call


def _iterates(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> Generator[T, None, None]:
        items = method(self._core, *arguments, **options)
        try:
            while True:
                yield finish(anext(items))
        except StopAsyncIteration:
            return
        finally:
            finish(items.aclose())

    return call


def _opens(
    method: Callable[Concatenate[Any, P], Awaitable[AsyncSession]],
) -> Callable[Concatenate[Any, P], "Session"]:
    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> "Session":
        return Session(finish(method(self._core, *arguments, **options)))

    return call


class _Searches(Protocol):
    """`_iterates` would keep only the first overload."""

    @overload
    def __call__(
        self,
        pattern: str,
        path: str = ".",
        *,
        output: Literal["matches"] = "matches",
        **options: Unpack[SearchOptions],
    ) -> Generator[Match, None, None]: ...

    @overload
    def __call__(
        self, pattern: str, path: str = ".", *, output: Literal["files"], **options: Unpack[SearchOptions]
    ) -> Generator[FileCount, None, None]: ...


class Workspace:
    """The folder of a case or session. Get one from `client.workspace(id)`; a session is one too."""

    def __init__(self, core: AsyncWorkspace) -> None:
        self._core, self.workspace_id = core, core.workspace_id

    upload = _waits(AsyncWorkspace.upload)
    download = _waits(AsyncWorkspace.download)
    read_bytes = _waits(AsyncWorkspace.read_bytes)
    iter_bytes = _iterates(AsyncWorkspace.iter_bytes)
    list_folder = _iterates(AsyncWorkspace.list_folder)
    remove = _waits(AsyncWorkspace.remove)
    create_link = _waits(AsyncWorkspace.create_link)
    usage = _waits(AsyncWorkspace.usage)
    events = _iterates(AsyncWorkspace.events)
    history = _iterates(AsyncWorkspace.history)
    download_archive = _waits(AsyncWorkspace.download_archive)
    undo = _waits(AsyncWorkspace.undo)
    create_checkpoint = _waits(AsyncWorkspace.create_checkpoint)
    list_checkpoints = _iterates(AsyncWorkspace.list_checkpoints)
    diff_checkpoint = _iterates(AsyncWorkspace.diff_checkpoint)
    restore_checkpoint = _waits(AsyncWorkspace.restore_checkpoint)


class Session(Workspace):
    """A conversation and its workspace. Get one from `client.session` or `client.create_session`."""

    _core: AsyncSession

    def __init__(self, core: AsyncSession) -> None:
        super().__init__(core)
        self.id = core.id

    @property
    def info(self) -> SessionInfo:
        return self._core.info

    update = _waits(AsyncSession.update)
    delete = _waits(AsyncSession.delete)
    fork = _opens(AsyncSession.fork)
    add_message = _waits(AsyncSession.add_message)
    list_messages = _iterates(AsyncSession.list_messages)
    create_token = _waits(AsyncSession.create_token)
    list_tokens = _iterates(AsyncSession.list_tokens)
    revoke_token = _waits(AsyncSession.revoke_token)
    tools = _waits(AsyncSession.tools)
    answer = _waits(AsyncSession.answer)
    call_tool = _waits(AsyncSession.call_tool)
    list_files = _iterates(AsyncSession.list_files)
    search_files = cast(_Searches, _iterates(AsyncSession.search_files))
    find_passages = _waits(AsyncSession.find_passages)
    read_file = _waits(AsyncSession.read_file)
    read_text = _waits(AsyncSession.read_text)
    write_file = _waits(AsyncSession.write_file)
    edit_file = _waits(AsyncSession.edit_file)
    delete_file = _waits(AsyncSession.delete_file)
    move_file = _waits(AsyncSession.move_file)
    copy_file = _waits(AsyncSession.copy_file)
    create_directory = _waits(AsyncSession.create_directory)
    change_files = _waits(AsyncSession.change_files)
    restore_file = _waits(AsyncSession.restore_file)


class _Core(AsyncClient):
    _waiting = Blocking


class Client:
    """A connection to a server, which threads may share. `url` and `token` default to CARREL_URL and CARREL_TOKEN.

    `timeout` bounds each wait for the server, in seconds, not a whole transfer.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float | None = TIMEOUT,
        retries: int = RETRIES,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._core = _Core(url, token, timeout=timeout, retries=retries, transport=cast(Any, transport))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def workspace(self, workspace_id: str) -> Workspace:
        """The files of a case or session, by its `workspace_id`. This makes no request."""
        return Workspace(self._core.workspace(workspace_id))

    close = _waits(AsyncClient.close)
    session = _opens(AsyncClient.session)
    create_session = _opens(AsyncClient.create_session)
    list_sessions = _iterates(AsyncClient.list_sessions)
    stage_upload = _waits(AsyncClient.stage_upload)
    create_case = _waits(AsyncClient.create_case)
    get_case = _waits(AsyncClient.get_case)
    list_cases = _iterates(AsyncClient.list_cases)
    update_case = _waits(AsyncClient.update_case)
    delete_case = _waits(AsyncClient.delete_case)
    list_members = _iterates(AsyncClient.list_members)
    add_member = _waits(AsyncClient.add_member)
    remove_member = _waits(AsyncClient.remove_member)
    me = _waits(AsyncClient.me)
    add_user = _waits(AsyncClient.add_user)
    list_users = _iterates(AsyncClient.list_users)
    create_user_token = _waits(AsyncClient.create_user_token)
    revoke_user = _waits(AsyncClient.revoke_user)
    remove_user = _waits(AsyncClient.remove_user)
    list_trash = _iterates(AsyncClient.list_trash)
    restore_from_trash = _waits(AsyncClient.restore_from_trash)
    purge_from_trash = _waits(AsyncClient.purge_from_trash)
