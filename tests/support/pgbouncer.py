"""A throwaway PgBouncer in transaction mode, in front of a test's PostgreSQL."""

import shutil
import socket
import subprocess

from tests.support.server import free_port, wait_until

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")

_CONFIG = """
[databases]
* = host=127.0.0.1 port={server_port}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {users}
pool_mode = transaction
default_pool_size = {pool_size}
max_client_conn = 500
; Each transaction gets another connection than the last, so whatever relies on a session fails soon.
server_round_robin = 1
"""


class PgBouncer:
    """Use it in a `with`, and give Carrel `url_for(postgres.new_database())`."""

    def __init__(self, postgres, *, pool_size=20):
        self.port = free_port()
        self._postgres = postgres
        users = postgres.folder / f"pgbouncer-{self.port}.users"
        users.write_text('"carrel" ""\n')
        config = users.with_suffix(".ini")
        config.write_text(
            _CONFIG.format(server_port=postgres.port, port=self.port, users=users, pool_size=pool_size)
        )
        self.log = users.with_suffix(".log")
        with open(self.log, "a") as log:
            self.process = subprocess.Popen([PGBOUNCER, config], user=postgres.user, stdout=log, stderr=log)
        try:
            wait_until(self._listens)
        except BaseException:
            self.close()
            raise

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def url_for(self, url):
        """The URL that leads to the same database through PgBouncer."""
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def close(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
