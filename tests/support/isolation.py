"""A command in namespaces of its own, with no network but a mock DNS, and an empty home folder.

`run_isolated` starts this file in the new namespaces, where it sets them up and runs the command.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

# With its own process ids, all that the command started ends with it.
UNSHARE = [
    "unshare",
    "--map-root-user",
    "--net",
    "--mount",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]
DNS_HEADER_BYTES = 12
NO_SUCH_NAME = b"\x81\x83\0\1\0\0\0\0\0\0"  # the flags and counts of an answer that repeats one question


class Traces(NamedTuple):
    output: str
    looked_up: list[str]
    stored: list[str]
    """The files in the home folder and the temporary one."""


def why_not_possible():
    if not (shutil.which("unshare") and shutil.which("ip") and shutil.which("mount")):
        return "`unshare`, `ip` and `mount` are not all installed"
    tried = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
    return f"this machine allows no namespaces: {tried.stderr}" if tried.returncode else None


def run_isolated(folder, command, *, hidden=()):
    """The command inherits no variables, so no proxy and no opt-out. `hidden` folders are empty for it.

    It can read the names that were looked up so far from the file in LOOKED_UP.
    """
    home, looked_up = folder / "home", folder / "looked-up"
    (home / "tmp").mkdir(parents=True)
    looked_up.touch()
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "LOOKED_UP": str(looked_up),
    }
    job = {"command": command, "hidden": list(map(str, hidden)), "outside": os.readlink("/proc/self/ns/net")}
    inside = [*UNSHARE, sys.executable, "-P", __file__, json.dumps(job)]
    done = subprocess.run(inside, env=environment, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    stored = sorted(str(path.relative_to(home)) for path in home.rglob("*") if path.is_file())
    return Traces(done.stdout, looked_up.read_text().split(), stored)


def set_up_namespaces(hidden):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    own_files = {
        "resolv.conf": "nameserver 127.0.0.1\n",
        "nsswitch.conf": "passwd: files\nhosts: files dns\n",
        "hosts": "127.0.0.1 localhost\n",
        "passwd": f"root:x:0:0::{os.environ['HOME']}:/bin/sh\n",  # for a process that has no HOME
    }
    for name, text in own_files.items():
        Path(name).write_text(text)
        subprocess.run(["mount", "--bind", name, f"/etc/{name}"], check=True)
    for folder in [*hidden, "/run/nscd"]:  # nscd would look names up outside
        if os.path.isdir(folder):
            subprocess.run(["mount", "-t", "tmpfs", "empty", folder], check=True)


def serve_dns(listener):
    """Write each name down, and answer that it does not exist."""
    while True:
        query, asker = listener.recvfrom(4096)
        labels, at = [], DNS_HEADER_BYTES
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += 1 + length
        with open(os.environ["LOOKED_UP"], "a") as file:
            print(".".join(labels), file=file)
        listener.sendto(query[:2] + NO_SUCH_NAME + query[DNS_HEADER_BYTES : at + 5], asker)


def main(job):
    if os.readlink("/proc/self/ns/net") == job["outside"]:
        sys.exit("This is not a network namespace of its own.")
    set_up_namespaces(job["hidden"])
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.bind(("127.0.0.1", 53))
    threading.Thread(target=serve_dns, args=[listener], daemon=True).start()
    sys.exit(subprocess.run(job["command"]).returncode)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
