"""Users, and what they have deleted."""

from collections.abc import AsyncGenerator
from typing import cast

from carrel.client import types
from carrel.client.requester import Request, Wire, escaped, only_given, route


class AsyncAccounts:
    """The part of `AsyncClient` that is about users and the trash."""

    _wire: Wire

    async def me(self) -> types.Identity:
        """Who this token is, and what it may do."""
        return cast(types.Identity, await self._wire.json(Request("GET", route("me"))))

    async def add_user(self, name: str, *, admin: bool = False) -> types.UserToken:
        """This and the other methods for users need an admin's token."""
        request = Request("POST", route("users"), {"name": name, "admin": admin})
        return cast(types.UserToken, await self._wire.json(request))

    def list_users(self) -> AsyncGenerator[types.User, None]:
        """By name."""
        return self._wire.items(route("users"))

    async def create_user_token(self, name: str, *, expires_in: float | None = None) -> types.UserToken:
        """A further token for a user. `expires_in` is in seconds."""
        request = Request("POST", f"{_user(name)}/tokens", {"expires_in": expires_in})
        return cast(types.UserToken, await self._wire.json(request))

    async def revoke_user(self, name: str) -> types.RevokedUser:
        """End a user's tokens, their agents' too, and their password. Their work stays."""
        return cast(types.RevokedUser, await self._wire.json(Request("POST", f"{_user(name)}/revoke")))

    async def remove_user(
        self, name: str, *, to: str | None = None, erase: bool = False
    ) -> types.RemovedUser:
        """Their work passes to `to`, by default the oldest admin. With `erase` it is purged instead."""
        request = Request("DELETE", _user(name), query=only_given({"to": to, "erase": erase}))
        return cast(types.RemovedUser, await self._wire.json(request))

    def list_trash(self) -> AsyncGenerator[types.TrashItem, None]:
        """Your deleted cases and lone sessions, newest first."""
        return self._wire.items(route("trash"))

    async def restore_from_trash(self, item_id: str) -> types.TrashItem:
        """Bring back the case or session with this id. Its agents need new tokens."""
        request = Request("POST", route("trash", item_id, "restore"))
        return cast(types.TrashItem, await self._wire.json(request))

    async def purge_from_trash(self, item_id: str) -> bool:
        """Erase the case or session with this id for good. False if the server is still finishing that."""
        response = await self._wire.send(Request("DELETE", route("trash", item_id)))
        return response.status_code != 202


def _user(name: str) -> str:
    return f"{route('users')}/{escaped(name)}"
