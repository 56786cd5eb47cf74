"""The `carrel` command without one of its shortcuts, which the variable WITHOUT names. Carrel has no such switch."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import anyio.to_thread

from carrel.api import tools
from carrel.change import spare_copies
from carrel.cli.main import main
from carrel.db.database import Database, Statement
from carrel.search import passages
from carrel.tools.quick_reads import QuickReads
from carrel.tools.threads import ThreadPool


def _anyios_hop(self: ThreadPool, work: Callable[[], Any]) -> Any:
    return anyio.to_thread.run_sync(work)


def _through_sqlalchemy(self: Database, *statements: Statement) -> Sequence[Any] | None:
    """`Database.direct` the usual way. A dictionary of values marks a query, and a list of rows a write."""
    query, values = statements[0]
    if isinstance(values, dict):
        with self.read() as connection:
            return connection.execute(query, values).first()
    with self.write() as connection:
        for statement, rows in statements:
            if rows := list(rows):
                connection.execute(statement, rows)
    return None


if __name__ == "__main__":
    match os.environ["WITHOUT"]:
        case "threads":
            ThreadPool.run = _anyios_hop
        case "quick reads":
            QuickReads.note_read = lambda *_: None
        case "router":
            tools.Shortcut = lambda app: app
        case "direct":
            Database.direct = _through_sqlalchemy
        case "index":
            passages.index_later = lambda *_: None
        case "spare copies":
            spare_copies.SPARE_UP_TO = 0
        case "mcp dispatch":
            from benchmarks import (
                sdk_transports,
            )  # here, since loading the SDK would weigh on the other cases

            sdk_transports.install()
    main()
