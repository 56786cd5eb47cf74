"""A PostgreSQL connection that gives up on a server which has gone silent.

TCP's own timeouts are not enough, because a frozen server still answers its probes.

Behind a pooler such as PgBouncer, each transaction may run in another session. So no setting, lock or cursor may
outlive a transaction. Prepared statements do, and are used only without a pooler: they save three quarters of the
server's time for the query that checks each call's access.
"""

import time
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.abc import PQGen


class ConnectionWithTimeout(psycopg.Connection[Any]):
    """A psycopg connection that closes and raises once the server has said nothing for `silence_limit()` seconds."""

    silence_limit: Callable[[], float] = staticmethod(lambda: float("inf"))
    """The seconds of silence after which the running thread gives up."""

    def is_pooled(self) -> bool:
        """Whether a pooler lies between. It greets with a process id of its own making, to receive cancellations."""
        return self.execute("SELECT pg_backend_pid()").fetchone() != (self.info.backend_pid,)

    def wait(self, gen: PQGen[Any], *arguments: Any, **options: Any) -> Any:
        return super().wait(self._until_silent(gen), *arguments, **options)

    def _until_silent(self, operation: PQGen[Any]) -> PQGen[Any]:
        """Pass an operation's steps through, and time the silence between them.

        psycopg resumes an operation with what the socket is ready for or, ten times a second, with nothing.
        """
        heard_at = time.monotonic()
        try:
            wanted = next(operation)
            while True:
                ready = yield wanted
                if ready:
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.silence_limit():
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the server did not answer in time")
                wanted = operation.send(ready)
        except StopIteration as done:
            return done.value
