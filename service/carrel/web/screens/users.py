"""The screens on which admins add and remove users, and manage their passwords and tokens."""

from starlette.responses import Response

from carrel.accounts import tokens, users
from carrel.accounts.removal import holdings_of, remove_user, require_someone_else
from carrel.accounts.users import MIN_PASSWORD_CHARS, User
from carrel.web.page_visit import PageVisit, url
from carrel.web.screen import screen


@screen("/users", audience="admins")
def all_users(visit: PageVisit) -> Response:
    page = users.page_of_users(visit.store, visit.paging(100))
    return visit.render("users.html", users=page, shortest=MIN_PASSWORD_CHARS)


@all_users.action("add")
def add(visit: PageVisit) -> Response:
    if password := visit.form.text("password"):
        users.check_new_password(password)  # before the user is made
    user = users.add_user(visit.store, visit.form.line("name"), admin="admin" in visit.form)
    if not password:
        return _user_screen(visit, user, tokens.issue_token(visit.store, user)["token"])
    users.set_password(visit.store, user, password)
    return visit.redirect("/users", f"{user.name} can now sign in.")


@screen("/user", audience="admins")
def one_user(visit: PageVisit) -> Response:
    return _user_screen(visit, _user_in_query(visit), None)


@one_user.action("token")
def new_token(visit: PageVisit) -> Response:
    user = _user_in_query(visit)
    return _user_screen(visit, user, tokens.issue_token(visit.store, user)["token"])


@one_user.action("password")
def set_password(visit: PageVisit) -> Response:
    users.set_password(visit.store, _someone_else(visit), visit.form.text("password"))
    return visit.redirect(visit.here(), "The password is set.")


@one_user.action("revoke")
def revoke(visit: PageVisit) -> Response:
    user = _someone_else(visit)
    tokens.revoke_user(visit.store, user)
    return visit.redirect(visit.here(), f"{user.name} has no password or token now.")


@one_user.action("remove")
def remove(visit: PageVisit) -> Response:
    user = _user_in_query(visit)
    typed = visit.form.line("heir") or visit.user.name
    heir = users.get_user(visit.store, users.stored_name(visit.store, typed))
    case_owners = holdings_of(visit.store, user).sessions_by_case_owner
    passed_to = remove_user(visit.store, user, heir, by=visit.user)
    notice = f"Removed {user.name}."
    if passed_to:
        notice += f" {passed_to} has their cases, lone sessions and trash."
    if case_owners:
        notice += f" Their sessions in other people's cases went to the owners: {', '.join(case_owners)}."
    return visit.redirect("/users", notice)


def _user_in_query(visit: PageVisit) -> User:
    return users.get_user(visit.store, visit.query.text("name"))


def _someone_else(visit: PageVisit) -> User:
    user = _user_in_query(visit)
    require_someone_else(user, visit.user)
    return user


def _user_screen(visit: PageVisit, user: User, token: str | None) -> Response:
    address = url("/user", name=user.name)
    holdings = holdings_of(visit.store, user)
    return visit.render(
        "user.html", user=user, token=token, address=address, holdings=holdings, shortest=MIN_PASSWORD_CHARS
    )
