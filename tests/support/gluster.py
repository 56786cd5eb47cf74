"""A throwaway GlusterFS volume, with a mount for each "machine". It needs root and FUSE.

Gluster's programs use fixed ports and folders, so `Gluster` runs only within `in_namespaces`. There it has a network,
mounts and process ids of its own, and all of them end with the call.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from tests.support.server import wait_until

MOUNT_OPTIONS = "acl,attribute-timeout=0,entry-timeout=0,direct-io-mode=enable"
VOLUME_OPTIONS = {
    "performance.stat-prefetch": "off",
    "performance.quick-read": "off",
    "performance.write-behind": "off",
    "performance.open-behind": "off",
    "client.event-threads": "16",
}
"""These two are the set-up of docs/glusterfs.md."""

_HOST = "bricks"
_ADDRESS = "127.0.1.1"
_INSIDE = "GLUSTER_NAMESPACES"
_UNSHARE = [
    "unshare",
    "--net",
    "--mount",
    "--uts",
    "--ipc",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]
_DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"]
_REAP_ORPHANS = ["sh", "-c", '"$@"; exit $?', "sh"]


def why_not_possible():
    if not all(map(shutil.which, ("glusterd", "glusterfs", "unshare", "setpriv", "ip", "mount"))):
        return "GlusterFS is not installed. On Debian: apt install glusterfs-server iproute2"
    return why_not_allowed()


def why_not_allowed():
    """What no package can mend."""
    if not os.access("/dev/fuse", os.W_OK):
        return "this machine has no FUSE"
    tried = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    return f"GlusterFS needs root, and namespaces: {tried.stderr}" if tried.returncode else None


def in_namespaces(function, *arguments, **options):
    """Call a module's function in a new process, where it may start a `Gluster`, and return its result."""
    with tempfile.TemporaryDirectory(prefix="carrel-call-") as folder:
        call = Path(folder, "call")
        call.write_bytes(pickle.dumps((function, arguments, options)))
        command = [*_DIE_WITH_PARENT, *_UNSHARE, *_REAP_ORPHANS, sys.executable, "-m", __name__, call]
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        env = {**os.environ, "PYTHONPATH": path, _INSIDE: os.readlink("/proc/self/ns/mnt")}
        subprocess.run(command, env=env, check=True)
        return pickle.loads(call.read_bytes())


class Gluster:
    """One server, whose state and bricks lie in `folder`."""

    def __init__(self, folder):
        own = os.readlink("/proc/self/ns/mnt")
        assert os.environ.get(_INSIDE, own) != own, "Start it within `in_namespaces`."
        self.folder = folder
        self._mounts = 0
        folder.mkdir()
        self._become_its_machine()
        subprocess.Popen(["glusterd", "--no-daemon"])
        wait_until(Path("/run/glusterd.socket").exists)

    def new_volume(self, name="carrel", options=VOLUME_OPTIONS, *, bricks=1, replicated=False):
        layout = ["replica", str(bricks)] if replicated else []
        places = [f"{_HOST}:{self.folder}/{name}-brick-{number}" for number in range(bricks)]
        self.command("volume", "create", name, *layout, *places, "force")
        if options:
            self.set_options(name, options)
        self.command("volume", "start", name)
        return name

    def set_options(self, volume, options):
        self.command("volume", "set", volume, *(word for pair in options.items() for word in pair))

    def mount(self, volume, options=MOUNT_OPTIONS):
        """A new mount with a client of its own, which shares no cache with the others."""
        self._mounts += 1
        place = self.folder / f"mount-{self._mounts}"
        place.mkdir()
        _run("mount", "--no-mtab", "-t", "glusterfs", "-o", options, f"{_HOST}:/{volume}", place)
        return place

    def round_trips(self, volume):
        """How often the bricks got each kind of request since this was last asked. Needs `volume profile … start`."""
        profile = ElementTree.fromstring(
            self.command("volume", "profile", volume, "info", "incremental", "--xml")
        )
        counts = Counter()
        for request in profile.iter("fop"):
            counts[request.findtext("name")] += int(request.findtext("hits"))
        for unanswered in ("FORGET", "RELEASE", "RELEASEDIR"):  # nobody waits for these
            del counts[unanswered]
        return counts

    def command(self, *words):
        return _run("gluster", "--mode=script", *words)

    def _become_its_machine(self):
        _run("ip", "link", "set", "lo", "up")
        _run("hostname", _HOST)
        hosts = self.folder / "hosts"
        hosts.write_text(f"127.0.0.1 localhost\n{_ADDRESS} {_HOST}\n")
        _run("mount", "--no-mtab", "--bind", hosts, "/etc/hosts")
        for place in ("/run", "/var/log/glusterfs", "/var/lib/glusterd"):
            own = self.folder / Path(place).name
            own.mkdir()
            _run("mount", "--no-mtab", "--bind", own, place)


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


if __name__ == "__main__":
    call = Path(sys.argv[1])
    function, arguments, options = pickle.loads(call.read_bytes())
    call.write_bytes(pickle.dumps(function(*arguments, **options)))
