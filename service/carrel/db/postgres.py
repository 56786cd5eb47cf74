"""PostgreSQL connections that give up on a server which has gone silent. A frozen one still answers TCP's probes."""

import time
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.abc import PQGen


class PatientConnection(psycopg.Connection[Any]):
    patience: Callable[[], float] = staticmethod(lambda: float("inf"))
    """The seconds of silence after which the running thread gives up."""

    def wait(self, gen: PQGen[Any], *arguments: Any, **options: Any) -> Any:
        return super().wait(self._until_silent(gen), *arguments, **options)

    def _until_silent(self, operation: PQGen[Any]) -> PQGen[Any]:
        """psycopg resumes an operation with what the socket is ready for or, ten times a second, with nothing."""
        heard_at = time.monotonic()
        try:
            wanted = next(operation)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.patience():
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the server did not answer in time")
                wanted = operation.send(ready)
        except StopIteration as done:
            return done.value
