"""The route `/v1/me`, which says whose a token is, and the routes under `/v1/users`, by which admins manage users."""

from fastapi import Response
from pydantic import Field

from carrel.accounts import removal, tokens, users
from carrel.accounts.identity import identity_of
from carrel.accounts.users import User
from carrel.api.erasure_response import ERASING_RESPONSES
from carrel.api.tokens import LONGEST_TOKEN_SECONDS
from carrel.change.idempotency import KEPT_HOURS
from carrel.db.paged_lists import Page
from carrel.errors import bad_argument
from carrel.http import routing
from carrel.http.routing import AnAdmin, AnyCaller, Body, Paged, TheStore
from carrel.maintenance.user_erasure import erase_user
from carrel.results.accounts import Identity, RemovedUser, RevokedUser, UserInfo, UserToken
from carrel.store import Store
from carrel.workspaces.erasure import ANSWER_SECONDS, STILL_ERASING

router = routing.router("Users")

_USER = "/users/{name:path}"  # a name may hold a slash


class NewUser(Body):
    name: str
    admin: bool | None = Field(False, description="Let them manage users and run migrations.")


class UserTokenRequest(Body):
    expires_in: float | None = Field(
        None, gt=0, le=LONGEST_TOKEN_SECONDS, description="Seconds. Default: never."
    )


_NO_EXPIRY = UserTokenRequest.model_validate({})


@router.get("/me")
def get_me(store: TheStore, caller: AnyCaller, response: Response) -> Identity:
    """Who this token is, and what it may do.

    The header `Carrel-Idempotency-Hours` says that this server honours `Idempotency-Key`, and for how long.
    """
    response.headers["Carrel-Idempotency-Hours"] = str(KEPT_HOURS)
    return identity_of(store, caller)


@router.post("/users", status_code=201)
def add_user(store: TheStore, admin: AnAdmin, body: NewUser) -> UserToken:
    """Add a user, with a token that is shown only here."""
    return _new_token(store, users.add_user(store, body.name, admin=bool(body.admin)))


@router.get("/users")
def list_users(store: TheStore, admin: AnAdmin, paging: Paged) -> Page[UserInfo]:
    """By name."""
    return users.page_of_users(store, paging)


@router.post(f"{_USER}/tokens", status_code=201)
def create_user_token(
    store: TheStore, admin: AnAdmin, name: str, body: UserTokenRequest = _NO_EXPIRY
) -> UserToken:
    """A further token for the user. `id` is the user's."""
    return _new_token(store, users.get_user(store, name), body.expires_in)


@router.post(f"{_USER}/revoke")
def revoke_user(store: TheStore, admin: AnAdmin, name: str) -> RevokedUser:
    """End another user's tokens, their agents' too, and their password. Their work stays."""
    user = users.get_user(store, name)
    removal.require_someone_else(user, admin)
    return RevokedUser(id=user.id, name=user.name, revoked=tokens.revoke_user(store, user))


@router.delete(_USER, responses={202: {**ERASING_RESPONSES[202], "model": RemovedUser}})
def remove_user(
    response: Response,
    store: TheStore,
    admin: AnAdmin,
    name: str,
    to: str | None = None,
    erase: bool = False,
) -> RemovedUser:
    """Remove another user. Their work passes to `to`, by default the oldest admin, or `erase` purges it."""
    if erase and to:
        raise bad_argument("erase", "and `to` were both given.", "Give one of them.")
    if erase:
        user, is_scrubbed = erase_user(store, name, by=admin, seconds=ANSWER_SECONDS)
        removed = RemovedUser(id=user.id, name=user.name, passed_to=None, erased=is_scrubbed)
        if not is_scrubbed:
            response.status_code = 202
            removed["detail"] = STILL_ERASING
        return removed
    user = users.get_user(store, name)
    heir = users.get_user(store, to) if to else None
    passed_to = removal.remove_user(store, user, heir, by=admin)
    return RemovedUser(id=user.id, name=user.name, passed_to=passed_to)


def _new_token(store: Store, user: User, expires_in: float | None = None) -> UserToken:
    token = tokens.issue_token(store, user, expires_in=expires_in)["token"]
    return UserToken(id=user.id, name=user.name, token=token)
