"""Reading a backup from a pipe, so that the restore can be ended while the pipe's writer is silent."""

import os
import select
from typing import NamedTuple

_WAIT_SECONDS = 0.2


class PipeSource(NamedTuple):
    """An open pipe or file.

    Python handles a signal between its own steps. One that comes just before a read would wait as long as the read
    does, so this never begins a read that must wait.
    """

    fd: int

    def read(self, size: int, /) -> bytes:
        while True:
            readable, _, _ = select.select([self.fd], [], [], _WAIT_SECONDS)
            if readable:
                return os.read(self.fd, size)
