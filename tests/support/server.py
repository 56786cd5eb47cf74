"""The real `carrel` command, and a real server in a process of its own."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time

import httpx

from tests.support.forked import ForkedCommand

CARREL = [sys.executable, "-m", "carrel"]


def free_port():
    """A port that nothing listens on, for a server that sets SO_REUSEADDR and may take seconds to start.

    A connection that the listener closes first leaves the port in TIME_WAIT. For that minute, the system gives it to
    nobody who asks for any port.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        connection, _ = probe.accept()
        connection.close()
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class Server:
    """`carrel serve` with these environment variables. Use it in a `with`."""

    may_fork = False
    """The tests set this. Benchmarks and checks measure a server that started as a user's does."""

    def __init__(self, env, *, workers=1, port=None, command=CARREL):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = tempfile.NamedTemporaryFile("a+")  # noqa: SIM115
        arguments = ["serve", "--port", str(self.port), "--workers", str(workers)]
        whole_env = {**os.environ, **env}
        only_settings = all(name.startswith("CARREL_") for name in env)  # imports read other variables
        if self.may_fork and command == CARREL and workers == 1 and only_settings:
            self.process = ForkedCommand(arguments, whole_env, self._log.name, self._log.name)
        else:
            self.process = subprocess.Popen(
                [*command, *arguments],
                env=whole_env,
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
            )
        try:
            wait_until(self._answers)
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def _answers(self):
        assert self.process.poll() is None, self.output()
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        with contextlib.suppress(httpx.TransportError):  # it may be failing, which the next round shows
            return httpx.get(f"{self.url}/healthz", timeout=60).is_success

    def output(self):
        self._log.seek(0)
        return self._log.read()

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(how)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(0 if how == signal.SIGKILL else 20)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # its workers, in the group that it leads
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
