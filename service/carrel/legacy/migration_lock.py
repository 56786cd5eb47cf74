"""The lock that lets only one migration run at a time. Both migrations run inside `migrating`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from carrel.errors import CarrelError
from carrel.legacy.reports import MigrationError, as_carrel_error
from carrel.store import Store


@contextmanager
def migrating(store: Store | None) -> Iterator[Store]:
    """Hold the migration lock, and yield the store. With none given, open the one that the environment names.

    A full disk inside the block gets a hint that the run can be repeated.
    """
    with ExitStack() as stack:
        if store is None:
            store = stack.enter_context(Store())
        try:
            stack.enter_context(store.lock("migration"))
        except CarrelError:
            raise already_running() from None
        try:
            yield store
        except (CarrelError, OSError) as raised:
            error = as_carrel_error(raised)
            if error.code == "disk_full" and not isinstance(error, MigrationError):
                hint = "Free some space and run again. Nothing is lost, and the next run goes on from here."
                error = CarrelError(error.code, error.detail, hint)
            raise error from None


def already_running() -> CarrelError:
    return CarrelError(
        "migration_failed", "Another migration is running.", "Wait for it to end, and run again."
    )
