"""The client's methods for users, workspaces' limits and the trash. `AsyncClient` inherits them."""

from collections.abc import AsyncGenerator
from typing import Unpack, cast

from carrel.client import types
from carrel.client.api_request import ApiRequest, escaped, route
from carrel.client.requester import Requester


class AsyncAccounts:
    """The part of `AsyncClient` that is about users, limits and the trash."""

    _requester: Requester

    async def me(self) -> types.Identity:
        """Who this token is, and what it may do."""
        return cast(types.Identity, await self._requester.json(ApiRequest("GET", route("me"))))

    async def add_user(self, name: str, *, admin: bool = False) -> types.UserToken:
        """Add a user, and return their first token. This and the other methods for users need an admin's token."""
        request = ApiRequest("POST", route("users"), {"name": name, "admin": admin})
        return cast(types.UserToken, await self._requester.json(request))

    def list_users(self) -> AsyncGenerator[types.User, None]:
        """Every user, by name."""
        return self._requester.items(route("users"))

    async def create_user_token(self, name: str, *, expires_in: float | None = None) -> types.UserToken:
        """A further token for a user. `expires_in` is in seconds."""
        request = ApiRequest("POST", f"{_user_route(name)}/tokens", {"expires_in": expires_in})
        return cast(types.UserToken, await self._requester.json(request))

    async def revoke_user(self, name: str) -> types.RevokedUser:
        """End a user's tokens, their agents' too, and their password. Their work stays."""
        return cast(
            types.RevokedUser, await self._requester.json(ApiRequest("POST", f"{_user_route(name)}/revoke"))
        )

    async def remove_user(
        self, name: str, *, to: str | None = None, erase: bool = False
    ) -> types.RemovedUser:
        """Remove a user. Their work passes to `to`, by default the oldest admin, or with `erase` is purged."""
        request = ApiRequest("DELETE", _user_route(name), query={"to": to, "erase": erase}, takes_long=True)
        return cast(types.RemovedUser, await self._requester.json(request))

    async def get_limits(self, workspace_id: str) -> types.WorkspaceLimits:
        """Any workspace's own limits and its hold. This and `set_limits` need an admin's token."""
        request = ApiRequest("GET", route("workspaces", workspace_id, "limits"))
        return cast(types.WorkspaceLimits, await self._requester.json(request))

    async def set_limits(
        self, workspace_id: str, **fields: Unpack[types.LimitFields]
    ) -> types.WorkspaceLimits:
        """Change the limits that are given, or the hold. A limit of None goes back to the default."""
        request = ApiRequest("PATCH", route("workspaces", workspace_id, "limits"), fields, idempotent=True)
        return cast(types.WorkspaceLimits, await self._requester.json(request))

    def list_holds(self) -> AsyncGenerator[types.WorkspaceLimits, None]:
        """The limits of each workspace that is on hold. This needs an admin's token."""
        return self._requester.items(route("holds"))

    def list_trash(self) -> AsyncGenerator[types.TrashItem, None]:
        """Your deleted cases and lone sessions, newest first."""
        return self._requester.items(route("trash"))

    async def restore_from_trash(self, item_id: str) -> types.TrashItem:
        """Bring back the case or session with this id. Its agents need new tokens."""
        request = ApiRequest("POST", route("trash", item_id, "restore"))
        return cast(types.TrashItem, await self._requester.json(request))

    async def purge_from_trash(self, item_id: str) -> bool:
        """Erase the case or session with this id for good. False if the server is still finishing that."""
        response = await self._requester.send(ApiRequest("DELETE", route("trash", item_id), takes_long=True))
        return response.status_code != 202


def _user_route(name: str) -> str:
    return f"{route('users')}/{escaped(name)}"
