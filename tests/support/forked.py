"""Runs the real `carrel` command in a process that is forked from one which has imported it already.

Importing takes a second or more, and the tests start the command hundreds of times. Those of `tests/docs` and
`checks/install.py` start a new interpreter, as a user does.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from carrel.cli.main import COMMANDS, main

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        __name__,
        *(f"carrel.cli.{name}" for name in COMMANDS),
        "carrel.server.application",
        "carrel.server.worker",
        "alembic.command",
        "jinja2",
        "psycopg",
        "sqlalchemy.dialects.postgresql",
        "sqlalchemy.dialects.sqlite",
    ]
)


class ForkedCommand:
    """A running command, in a process group of its own. It has the methods of a `Popen` that the tests use."""

    def __init__(self, arguments, env, stdout_path, stderr_path):
        self._process = _context.Process(
            target=_become_command, args=(arguments, env, stdout_path, stderr_path)
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("carrel", timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)


def run(arguments, env):
    """Run the command to its end, and return what `subprocess.run` would."""
    with tempfile.TemporaryDirectory() as folder:
        stdout = Path(folder, "stdout")
        stderr = Path(folder, "stderr")
        status = ForkedCommand(arguments, env, stdout, stderr).wait()
        return subprocess.CompletedProcess(arguments, status, stdout.read_text(), stderr.read_text())


def _become_command(arguments, env, stdout_path, stderr_path):
    os.setsid()
    os.environ.clear()
    os.environ.update(env)
    for stream, path in ((sys.stdout, stdout_path), (sys.stderr, stderr_path)):
        with open(path, "a") as file:
            os.dup2(file.fileno(), stream.fileno())
    sys.argv = ["carrel", *arguments]
    main()
