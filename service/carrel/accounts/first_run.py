"""Creates the first admin, when `carrel serve` first runs on a data directory."""

from carrel import disk
from carrel.accounts.tokens import issue_token
from carrel.accounts.users import ADMIN, User, ensure_user
from carrel.db import counters
from carrel.store import Store

_DONE = "first run"  # a counter, which is 0 until this has been done


def create_first_admin(store: Store) -> User | None:
    """Make the user `admin`, and save a token of theirs in the data directory.

    Returns None on every later run, and on every other replica.
    """
    with store.lock("first-run"):
        if counters.count(store.db, _DONE, by=0):
            return None
        admin = ensure_user(store, ADMIN)
        token = issue_token(store, admin)["token"]
        disk.write_file(store.data.admin_token, f"{token}\n".encode(), 0o600)
        counters.count(store.db, _DONE)
        return admin
