"""The sync client: `Client`, `Session` and `Workspace`.

It has no logic of its own. Each object wraps its async namesake, whose methods it runs to their end over a blocking
connection (see `transports.py`). A new async method needs one line in the matching class here.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, Self, TypeVar, Unpack, cast, overload

import httpx

from carrel.client.async_client import RETRIES, AsyncClient
from carrel.client.requester import Timeout
from carrel.client.session import AsyncSession
from carrel.client.tools import SearchOptions
from carrel.client.transports import BlockingIO, run_blocking
from carrel.client.types import FileCount, Match, SessionInfo
from carrel.client.workspace import AsyncWorkspace

P = ParamSpec("P")
T = TypeVar("T")


def _sync_method(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    """The sync form of an async method."""

    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> T:
        return run_blocking(method(self._core, *arguments, **options))

    return call


def _sync_iterator(
    method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Any, P], Generator[T, None, None]]:
    """The sync form of a method that returns an async generator."""

    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> Generator[T, None, None]:
        items = method(self._core, *arguments, **options)
        try:
            while True:
                yield run_blocking(anext(items))
        except StopAsyncIteration:
            return
        finally:
            run_blocking(items.aclose())

    return call


def _sync_session_method(
    method: Callable[Concatenate[Any, P], Awaitable[AsyncSession]],
) -> Callable[Concatenate[Any, P], "Session"]:
    """The sync form of an async method that returns a session."""

    @wraps(method)
    def call(self: Any, /, *arguments: P.args, **options: P.kwargs) -> "Session":
        return Session(run_blocking(method(self._core, *arguments, **options)))

    return call


class _SearchFilesMethod(Protocol):
    """The type of `Session.search_files`. `_sync_iterator` would keep only the first overload."""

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
        self._core = core
        self.workspace_id = core.workspace_id

    upload = _sync_method(AsyncWorkspace.upload)
    download = _sync_method(AsyncWorkspace.download)
    read_bytes = _sync_method(AsyncWorkspace.read_bytes)
    iter_bytes = _sync_iterator(AsyncWorkspace.iter_bytes)
    list_folder = _sync_iterator(AsyncWorkspace.list_folder)
    remove = _sync_method(AsyncWorkspace.remove)
    create_link = _sync_method(AsyncWorkspace.create_link)
    set_reference = _sync_method(AsyncWorkspace.set_reference)
    list_references = _sync_iterator(AsyncWorkspace.list_references)
    remove_reference = _sync_method(AsyncWorkspace.remove_reference)
    usage = _sync_method(AsyncWorkspace.usage)
    events = _sync_iterator(AsyncWorkspace.events)
    history = _sync_iterator(AsyncWorkspace.history)
    download_archive = _sync_method(AsyncWorkspace.download_archive)
    export = _sync_method(AsyncWorkspace.export)
    get_script = _sync_method(AsyncWorkspace.get_script)
    undo = _sync_method(AsyncWorkspace.undo)
    create_checkpoint = _sync_method(AsyncWorkspace.create_checkpoint)
    list_checkpoints = _sync_iterator(AsyncWorkspace.list_checkpoints)
    diff_checkpoint = _sync_iterator(AsyncWorkspace.diff_checkpoint)
    restore_checkpoint = _sync_method(AsyncWorkspace.restore_checkpoint)


class Session(Workspace):
    """A conversation and its workspace. Get one from `client.session` or `client.create_session`."""

    _core: AsyncSession

    def __init__(self, core: AsyncSession) -> None:
        super().__init__(core)
        self.id = core.id

    @property
    def info(self) -> SessionInfo:
        return self._core.info

    update = _sync_method(AsyncSession.update)
    delete = _sync_method(AsyncSession.delete)
    fork = _sync_session_method(AsyncSession.fork)
    add_message = _sync_method(AsyncSession.add_message)
    list_messages = _sync_iterator(AsyncSession.list_messages)
    create_token = _sync_method(AsyncSession.create_token)
    list_tokens = _sync_iterator(AsyncSession.list_tokens)
    revoke_token = _sync_method(AsyncSession.revoke_token)
    tools = _sync_method(AsyncSession.tools)
    answer = _sync_method(AsyncSession.answer)
    call_tool = _sync_method(AsyncSession.call_tool)
    list_files = _sync_iterator(AsyncSession.list_files)
    search_files = cast(_SearchFilesMethod, _sync_iterator(AsyncSession.search_files))
    find_passages = _sync_method(AsyncSession.find_passages)
    read_file = _sync_method(AsyncSession.read_file)
    read_text = _sync_method(AsyncSession.read_text)
    write_file = _sync_method(AsyncSession.write_file)
    edit_file = _sync_method(AsyncSession.edit_file)
    delete_file = _sync_method(AsyncSession.delete_file)
    move_file = _sync_method(AsyncSession.move_file)
    copy_file = _sync_method(AsyncSession.copy_file)
    create_directory = _sync_method(AsyncSession.create_directory)
    change_files = _sync_method(AsyncSession.change_files)
    compare_files = _sync_method(AsyncSession.compare_files)
    run_script = _sync_method(AsyncSession.run_script)
    restore_file = _sync_method(AsyncSession.restore_file)


class _AsyncClientOverBlockingIO(AsyncClient):
    _io_class = BlockingIO


class Client:
    """A connection to a server, which threads may share. `url` and `token` default to CARREL_URL and CARREL_TOKEN.

    `timeout` bounds each wait for the server, in seconds, not a whole transfer. "auto" is 2 minutes, and 30
    for what takes long in a large workspace, such as a fork or an export.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: Timeout = "auto",
        retries: int = RETRIES,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._core = _AsyncClientOverBlockingIO(
            url, token, timeout=timeout, retries=retries, transport=cast(Any, transport)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def workspace(self, workspace_id: str) -> Workspace:
        """The files of a case or session, by its `workspace_id`. This makes no request."""
        return Workspace(self._core.workspace(workspace_id))

    close = _sync_method(AsyncClient.close)
    session = _sync_session_method(AsyncClient.session)
    create_session = _sync_session_method(AsyncClient.create_session)
    list_sessions = _sync_iterator(AsyncClient.list_sessions)
    stage_upload = _sync_method(AsyncClient.stage_upload)
    create_case = _sync_method(AsyncClient.create_case)
    import_workspace = _sync_method(AsyncClient.import_workspace)
    get_case = _sync_method(AsyncClient.get_case)
    list_cases = _sync_iterator(AsyncClient.list_cases)
    update_case = _sync_method(AsyncClient.update_case)
    delete_case = _sync_method(AsyncClient.delete_case)
    list_members = _sync_iterator(AsyncClient.list_members)
    add_member = _sync_method(AsyncClient.add_member)
    remove_member = _sync_method(AsyncClient.remove_member)
    me = _sync_method(AsyncClient.me)
    add_user = _sync_method(AsyncClient.add_user)
    list_users = _sync_iterator(AsyncClient.list_users)
    create_user_token = _sync_method(AsyncClient.create_user_token)
    revoke_user = _sync_method(AsyncClient.revoke_user)
    remove_user = _sync_method(AsyncClient.remove_user)
    get_limits = _sync_method(AsyncClient.get_limits)
    set_limits = _sync_method(AsyncClient.set_limits)
    list_holds = _sync_iterator(AsyncClient.list_holds)
    list_trash = _sync_iterator(AsyncClient.list_trash)
    restore_from_trash = _sync_method(AsyncClient.restore_from_trash)
    purge_from_trash = _sync_method(AsyncClient.purge_from_trash)
