"""SeaweedFS as an S3 server on 127.0.0.1, with its telemetry off."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.support.needs import missing
from tests.support.server import free_port, wait_until

_PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3", "admin") for kind in ("", ".grpc")
]


@contextmanager
def s3_server(folder, key, secret):
    """Gives the server's URL. Only this key may use it."""
    if not shutil.which("weed"):
        missing("SeaweedFS is not installed")
    ports = {name: free_port() for name in _PORTS}
    command = [
        *("weed", "mini", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-webdav=false", "-admin.ui=false", "-s3.port.iceberg=0"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    url = f"http://127.0.0.1:{ports['s3.port']}"
    folder.mkdir()
    env = {"PATH": os.environ["PATH"], "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):

        def answers():
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(httpx.TransportError):
                return httpx.get(f"{url}/status", trust_env=False).is_success

        try:
            wait_until(answers)
            yield url
        finally:
            process.kill()
