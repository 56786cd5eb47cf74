"""`AsyncClient`, the entry point of the async client: it opens sessions and workspaces, and manages cases."""

import re
from collections.abc import AsyncGenerator, Sequence
from typing import Any, ClassVar, Self, Unpack, cast

import httpx

from carrel.client import errors, types
from carrel.client.accounts import AsyncAccounts
from carrel.client.api_request import ApiRequest, escaped, route
from carrel.client.local_files import Progress, UploadSource, open_upload
from carrel.client.requester import Requester, Timeout
from carrel.client.session import AsyncSession
from carrel.client.transports import AwaitedIO, BlockingIO
from carrel.client.workspace import TAR_TYPE, AsyncWorkspace
from carrel.errors import quoted

RETRIES = 3
# An unknown id is never created: an empty workspace in a deleted one's place would look like lost work.
_SESSION_ID = re.compile(r"session_\d+_[0-9a-f]{12}")


class AsyncClient(AsyncAccounts):
    """A connection to a server. `url` and `token` default to CARREL_URL and CARREL_TOKEN.

    `timeout` bounds each wait for the server, in seconds, not a whole transfer. "auto" is 2 minutes, and 30
    for what takes long in a large workspace, such as a fork or an export.
    """

    _io_class: ClassVar[type[AwaitedIO | BlockingIO]] = AwaitedIO

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: Timeout = "auto",
        retries: int = RETRIES,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._requester = Requester(self._io_class, url, token, timeout, retries, transport)

    async def close(self) -> None:
        await self._requester.io.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def session(self, name: str, *, create: bool = False) -> AsyncSession:
        """The session with this id or `external_id`. With `create`, an unknown name starts a new one."""
        try:
            by_id = await self._requester.json(ApiRequest("GET", route("sessions", name)))
            return AsyncSession(self._requester, by_id)
        except errors.NotFoundError:
            pass
        try:
            if name:  # an empty filter would list every session
                found = [info async for info in self.list_sessions(external_id=name)]
                if found:
                    return AsyncSession(self._requester, found[0])
            if create and not _SESSION_ID.fullmatch(name):
                return await self.create_session(external_id=name, name=name)
            hint = "Give a session's id or its external_id."
        except errors.ForbiddenError:
            hint = "A session token reaches only its own session, and by its id."
        raise errors.NotFoundError("not_found", f"There is no session {quoted(name)}.", hint)

    async def create_session(
        self,
        *,
        case_id: str | None = None,
        external_id: str | None = None,
        default_files: Sequence[str] = (),
        **fields: Unpack[types.SessionFields],
    ) -> AsyncSession:
        """Start a session. `default_files` are `stage_upload` ids.

        A known `external_id` gives that one, or `already_exists` if its case is not `case_id`.
        """
        body = {**fields, "case_id": case_id, "external_id": external_id, "default_files": default_files}
        request = ApiRequest("POST", route("sessions"), body, takes_key=True)
        return AsyncSession(self._requester, await self._requester.json(request))

    def list_sessions(
        self, *, case_id: str | None = None, external_id: str | None = None
    ) -> AsyncGenerator[types.SessionInfo, None]:
        """Your sessions, newest first."""
        return self._requester.items(route("sessions"), case_id=case_id, external_id=external_id)

    async def stage_upload(
        self, name: str, source: UploadSource, *, progress: Progress | None = None
    ) -> types.Upload:
        """Hold a file for a day, for a session to start with: bytes, a local path, or an open file."""
        with open_upload(source, progress) as body:
            request = ApiRequest("POST", route("uploads"), body, {"name": name})
            return cast(types.Upload, await self._requester.json(request))

    def workspace(self, workspace_id: str) -> AsyncWorkspace:
        """The files of a case or session, by its `workspace_id`. This makes no request."""
        return AsyncWorkspace(self._requester, workspace_id)

    async def create_case(
        self,
        title: str,
        *,
        case_number: str | None = None,
        external_id: str | None = None,
        extra: dict[str, Any] | None = None,
        copy_of: str | None = None,
    ) -> types.CreatedCase:
        """Create a case, from the template or as a copy of another case. A known `external_id` gives that case."""
        body = {"title": title, "case_number": case_number, "external_id": external_id, "extra": extra}
        if copy_of is not None:
            body["copy_of"] = copy_of
        request = ApiRequest("POST", route("cases"), body, takes_key=True, takes_long=copy_of is not None)
        return cast(types.CreatedCase, await self._requester.json(request))

    async def import_workspace(
        self, source: UploadSource, *, progress: Progress | None = None
    ) -> types.ImportedCase | types.ImportedSession:
        """Make a new case or lone session of an export: bytes, a local path, or an open file. A case has a `title`."""
        with open_upload(source, progress) as body:
            headers = {"Content-Type": TAR_TYPE}
            request = ApiRequest(
                "POST", route("imports"), body, headers=headers, takes_key=True, takes_long=True
            )
            return cast(types.ImportedCase | types.ImportedSession, await self._requester.json(request))

    async def get_case(self, case_id: str) -> types.Case:
        return cast(types.Case, await self._requester.json(ApiRequest("GET", route("cases", case_id))))

    def list_cases(
        self, q: str | None = None, *, external_id: str | None = None
    ) -> AsyncGenerator[types.Case, None]:
        """Your cases, newest first. `q` keeps those with its words in the title or number."""
        return self._requester.items(route("cases"), q=q, external_id=external_id)

    async def update_case(self, case_id: str, **fields: Unpack[types.CaseFields]) -> types.Case:
        """Change the fields that are given."""
        return cast(
            types.Case, await self._requester.json(ApiRequest("PATCH", route("cases", case_id), fields))
        )

    async def delete_case(self, case_id: str) -> None:
        """Move the case, with its sessions, to the trash."""
        await self._requester.send(ApiRequest("DELETE", route("cases", case_id)))

    def list_members(self, case_id: str) -> AsyncGenerator[types.Member, None]:
        return self._requester.items(route("cases", case_id, "members"))

    async def add_member(self, case_id: str, user_name: str) -> types.Member:
        return cast(
            types.Member, await self._requester.json(ApiRequest("PUT", _member_route(case_id, user_name)))
        )

    async def remove_member(self, case_id: str, user_name: str) -> None:
        await self._requester.send(ApiRequest("DELETE", _member_route(case_id, user_name)))


def _member_route(case_id: str, user_name: str) -> str:
    return f"{route('cases', case_id, 'members')}/{escaped(user_name)}"
