"""`AsyncSession`: one session's fields, messages, tokens and forks.

It inherits its tools from `tools.py`, and its transfers and history from `workspace.py`.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from datetime import datetime
from typing import Any, Unpack, cast

from carrel.client import types
from carrel.client.api_request import ApiRequest
from carrel.client.requester import Requester
from carrel.client.tools import AsyncTools


class AsyncSession(AsyncTools):
    """A conversation and its workspace. Get one from `client.session` or `client.create_session`."""

    def __init__(self, requester: Requester, info: types.SessionInfo) -> None:
        super().__init__(requester, info["workspace_id"])
        self.id = info["id"]
        self.info = info

    async def update(self, **fields: Unpack[types.SessionFields]) -> types.SessionInfo:
        """Change the fields that are given."""
        request = ApiRequest("PATCH", self._in_session(), fields)
        self.info = cast(types.SessionInfo, await self._requester.json(request))
        return self.info

    async def delete(self) -> bool:
        """Delete the session. A lone one goes to the trash with its folder, and one in a case leaves the case's files.

        Returns False if the server is still erasing its messages.
        """
        response = await self._requester.send(ApiRequest("DELETE", self._in_session(), takes_long=True))
        return response.status_code != 202

    async def fork(
        self,
        *,
        checkpoint_id: str | None = None,
        message_id: str | None = None,
        name: str | None = None,
        external_id: str | None = None,
    ) -> "AsyncSession":
        """A new lone session, with the files as at that checkpoint and the messages up to that one.

        A known `external_id` gives that session. `info["skipped"]` names what could not be copied.
        """
        body = {
            "checkpoint_id": checkpoint_id,
            "message_id": message_id,
            "name": name,
            "external_id": external_id,
        }
        request = ApiRequest("POST", self._in_session("fork"), body, takes_key=True, takes_long=True)
        return AsyncSession(self._requester, await self._requester.json(request))

    async def add_message(
        self,
        role: str,
        content: str | list[Any] | dict[str, Any],
        *,
        metadata: Mapping[str, Any] | None = None,
        external_id: str | None = None,
        created_at: datetime | str | None = None,
    ) -> types.Message:
        """Add a message, or update the one with this `external_id`. `created_at` needs a time zone."""
        body = {
            "role": role,
            "content": content,
            "metadata": None if metadata is None else dict(metadata),
            "external_id": external_id,
            "created_at": created_at.isoformat() if isinstance(created_at, datetime) else created_at,
        }
        request = ApiRequest("POST", self._in_session("messages"), body, takes_key=True)
        return cast(types.Message, await self._requester.json(request))

    def list_messages(self) -> AsyncGenerator[types.Message, None]:
        """The session's messages, oldest first."""
        return self._requester.items(self._in_session("messages"))

    async def create_token(
        self,
        *,
        read_only: bool = False,
        expires_in: float | None = None,
        name: str | None = None,
        read: Sequence[str] | None = None,
        write: Sequence[str] | None = None,
        messages: bool | None = None,
    ) -> types.NewToken:
        """A token for an agent, which reaches this session alone. `expires_in` is in seconds.

        `read` and `write` narrow it to some files and folders. It then has no `messages`, unless you say so.
        """
        body = {
            "read_only": read_only,
            "expires_in": expires_in,
            "name": name,
            "read": read,
            "write": write,
            "messages": messages,
        }
        request = ApiRequest("POST", self._in_session("tokens"), body)
        return cast(types.NewToken, await self._requester.json(request))

    def list_tokens(self) -> AsyncGenerator[types.TokenInfo, None]:
        return self._requester.items(self._in_session("tokens"))

    async def revoke_token(self, token_id: str) -> None:
        await self._requester.send(ApiRequest("DELETE", self._in_session("tokens", token_id)))
