"""The topology of docker-compose.yml as plain processes: nginx in front of two replicas."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import httpx

from tests.support.server import CARREL, free_port, wait_until

NGINX_CONF = Path(__file__).parents[2] / "deploy" / "nginx.conf"
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


def answers(url):
    try:
        return httpx.get(url, timeout=60).is_success
    except httpx.TransportError:
        return False


def start_nginx(site, folder, port, replica_ports):
    """Run a configuration such as the shipped one, with nothing changed but its three addresses."""
    site = site.replace("listen 8080", f"listen 127.0.0.1:{port}")
    for number, replica_port in enumerate(replica_ports, 1):
        site = site.replace(f"carrel-{number}:8000", f"127.0.0.1:{replica_port}")
    temporary = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    process = "daemon off; master_process off; pid nginx.pid; events { worker_connections 1024; }"
    (folder / "nginx.conf").write_text(f"{process}\nhttp {{ access_log off; {temporary}\n{site}}}\n")
    with open(folder / "nginx.log", "a") as log:
        command = [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        return subprocess.Popen(command, stdout=log, stderr=log)


class Replica:
    def __init__(self, env, log):
        self.env, self.log, self.port = env, log, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        with open(self.log, "a") as log:
            self.process = subprocess.Popen(
                [*CARREL, "serve", "--port", str(self.port)],
                env={**os.environ, **self.env},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def is_ready(self):
        """Like `restart: unless-stopped`, this starts it again if it has exited."""
        if self.process.poll() is not None:
            self.start()
        return answers(f"{self.url}/readyz")

    def kill(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Replicas:
    """Both replicas start at once, on whatever state the database is in. Use this in a `with`."""

    def __init__(self, env, folder, data_dirs=None):
        """With `data_dirs`, each reaches the data directory through a mount of its own."""
        self.folder, port = folder, free_port()
        self.url = f"http://127.0.0.1:{port}"
        envs = [{**env, "CARREL_DATA_DIR": str(path)} for path in data_dirs] if data_dirs else [env, env]
        self.replicas = [Replica(own, folder / f"carrel-{number}.log") for number, own in enumerate(envs, 1)]
        self.nginx = None
        try:
            ports = [replica.port for replica in self.replicas]
            self.nginx = start_nginx(NGINX_CONF.read_text(), folder, port, ports)
            self.wait_until_ready()
        except BaseException:
            self.stop()
            raise

    def wait_until_ready(self):
        wait_until(lambda: all([replica.is_ready() for replica in self.replicas]), 120)  # noqa: C419
        assert self.nginx.poll() is None, (self.folder / "nginx.log").read_text()
        wait_until(lambda: answers(f"{self.url}/readyz"))

    def stop(self):
        for replica in self.replicas:
            replica.kill()
        if self.nginx:
            self.nginx.terminate()
            self.nginx.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
