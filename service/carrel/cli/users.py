"""The commands under `carrel users`: adding, listing and removing users, and giving them tokens and passwords."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from carrel.cli.options import AsJson, DataDirOption, examples, group, open_store
from carrel.cli.output import NOT_SCRUBBED, print_json, print_table, printable, say

if TYPE_CHECKING:
    from carrel.accounts.users import User
    from carrel.store import Store

app = group("Manage users and their tokens.", "carrel users add paralegal")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]


@app.command(epilog=examples("carrel users add paralegal --json"))
def add(
    name: Name,
    admin: Annotated[bool, typer.Option("--admin", help="Let them manage users and run migrations.")] = False,
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Add a user, and print {id, name, token}."""
    from carrel.accounts.users import add_user

    with open_store(data_dir, create=True) as store:
        _print_new_token(store, add_user(store, name, admin=admin), as_json)


@app.command("list", epilog=examples("carrel users list"))
def list_(as_json: AsJson = False, data_dir: DataDirOption = None) -> None:
    """List the users."""
    from carrel.accounts.users import list_users

    with open_store(data_dir) as store:
        users = list_users(store)
    if as_json:
        print_json({"items": users})
    else:
        print_table(("name", "id", "is_admin", "has_password", "created_at"), users)


@app.command(epilog=examples("carrel users token admin"))
def token(name: Name, as_json: AsJson = False, data_dir: DataDirOption = None) -> None:
    """Make a further token for a user, and print {id, name, token}."""
    from carrel.accounts.users import get_user

    with open_store(data_dir) as store:
        _print_new_token(store, get_user(store, name), as_json)


@app.command(epilog=examples("carrel users password admin", "carrel users password admin < password.txt"))
def password(name: Name, as_json: AsJson = False, data_dir: DataDirOption = None) -> None:
    """Set a user's password for the web page. It is asked for, or read from a pipe."""
    from carrel.accounts.users import get_user, set_password

    with open_store(data_dir) as store:
        user = get_user(store, name)
        if sys.stdin.isatty():
            secret = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
        else:
            secret = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
        set_password(store, user, secret)
    _print_outcome(user, {}, "has a new password.", as_json)


@app.command(epilog=examples("carrel users revoke paralegal"))
def revoke(name: Name, as_json: AsJson = False, data_dir: DataDirOption = None) -> None:
    """End a user's access: all their tokens, their agents' too, and their password. Their work stays."""
    from carrel.accounts.tokens import revoke_user
    from carrel.accounts.users import get_user

    with open_store(data_dir) as store:
        user = get_user(store, name)
        count = revoke_user(store, user)
    _print_outcome(user, {"revoked": count}, f"has no access now. Tokens revoked: {count}.", as_json)


@app.command(epilog=examples("carrel users remove paralegal --to admin"))
def remove(
    name: Name,
    to: Annotated[
        str | None, typer.Option(help="Who takes over their work. Default: the oldest admin.")
    ] = None,
    erase: Annotated[bool, typer.Option("--erase", help="Purge all their work instead, for good.")] = False,
    as_json: AsJson = False,
    data_dir: DataDirOption = None,
) -> None:
    """Remove a user. Their cases and sessions pass to another, unless you give --erase."""
    if erase and to is not None:
        raise typer.BadParameter("Give --to or --erase, not both.")
    from carrel.accounts.removal import remove_user
    from carrel.accounts.users import get_user
    from carrel.maintenance.user_erasure import erase_user

    with open_store(data_dir) as store:
        if erase:
            user, is_scrubbed = erase_user(store, name, by=None)
            verb = "erased" if is_scrubbed else "deleted"
            outcome = f"was {verb}, with all their work."
            _print_outcome(user, {"passed_to": None, "erased": is_scrubbed}, outcome, as_json)
            if not is_scrubbed:
                say(NOT_SCRUBBED)
            return
        user = get_user(store, name)
        chosen_heir = None if to is None else get_user(store, to)
        heir = remove_user(store, user, chosen_heir, by=None)
    passed = f" Their work passed to {printable(heir)}." if heir else ""
    _print_outcome(user, {"passed_to": heir}, f"was removed.{passed}", as_json)


def _print_new_token(store: "Store", user: "User", as_json: bool) -> None:
    from carrel.accounts.tokens import issue_token

    print_json({"id": user.id, "name": user.name, "token": issue_token(store, user)["token"]})
    if not as_json:
        say("Keep the token now: only its digest is stored.")


def _print_outcome(user: "User", facts: dict[str, Any], sentence: str, as_json: bool) -> None:
    if as_json:
        print_json({"id": user.id, "name": user.name, **facts})
    else:
        print(user.name, sentence)
