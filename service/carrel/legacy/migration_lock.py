"""What every migration runs inside: an open store, and the lock that keeps out a second one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from carrel.errors import CarrelError, from_os_error
from carrel.legacy.reports import MigrationError
from carrel.store import Store


@contextmanager
def migrating(store: Store | None) -> Iterator[Store]:
    with ExitStack() as stack:
        store = store or stack.enter_context(Store())
        try:
            stack.enter_context(store.lock("migration"))
        except CarrelError:
            raise already_running() from None
        try:
            yield store
        except (CarrelError, OSError) as raised:
            error = from_os_error(raised) if isinstance(raised, OSError) else raised
            if error.code == "disk_full" and not isinstance(error, MigrationError):
                hint = "Free some space and run again. Nothing is lost, and the next run goes on from here."
                error = CarrelError(error.code, error.detail, hint)
            raise error from None


def already_running() -> CarrelError:
    return CarrelError(
        "migration_failed", "Another migration is running.", "Wait for it to end, and run again."
    )
