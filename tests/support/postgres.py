"""A throwaway PostgreSQL on a free local port."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.server import free_port

_MEMORY = Path("/dev/shm")


def _has_room_in_memory():
    return _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > 8 << 30


def find_programs():
    found = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return Path(found[0]).parent if found[0] else None


class Postgres:
    def __init__(self, *, durable=False):
        self.programs = find_programs()
        in_memory = not durable and _has_room_in_memory()  # each test makes a database, and drops it
        self.folder = Path(tempfile.mkdtemp(prefix="carrel-pg-", dir=_MEMORY if in_memory else None))
        self.port = free_port()
        self.options = f"-p {self.port} -k {self.folder} -h 127.0.0.1" + ("" if durable else " -c fsync=off")
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._numbers = itertools.count()
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "carrel", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", self.options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    @contextmanager
    def frozen(self):
        """All its processes are stopped, and the kernel still takes its connections."""
        server = psutil.Process(int((self.folder / "data/postmaster.pid").read_text().split()[0]))
        server.suspend()
        processes = [server, *server.children()]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def url(self, name):
        return f"postgresql://carrel@127.0.0.1:{self.port}/{name}"

    def new_database(self, template_url=None):
        name = f"db{next(self._numbers)}"
        template = template_url.rpartition("/")[2] if template_url else "template1"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def drop_database(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, sql):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments, "-D", self.folder / "data"]
        subprocess.run(command, check=True, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL)
