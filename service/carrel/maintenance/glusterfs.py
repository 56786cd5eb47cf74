"""Finding the options of a GlusterFS mount, and of its volume, with which one machine misses another's changes.

The kernel's list of mounts shows none of them. Gluster's client does, in the folder `.meta` at the top of each mount:
`root/options` has the mount's, and `graphs/active` has a folder for each *translator* that the volume's options
have switched on.
"""

from pathlib import Path
from typing import NamedTuple

KIND = "fuse.glusterfs"
ADVISED_EVENT_THREADS = 16
"""It takes more than there are workers on the mount. `shared_volumes.try_flock` says why."""

_DEFAULT_EVENT_THREADS = 2
_DEFAULT_TIMEOUTS = {"attribute-timeout": "1", "entry-timeout": "1", "negative-timeout": "0"}
_ON = ("enable", "on", "yes", "true", "1")
_OFF = ("disable", "off", "no", "false", "0")
_CACHES = {
    "performance/md-cache": "performance.stat-prefetch",
    "performance/quick-read": "performance.quick-read",
    "performance/write-behind": "performance.write-behind",
    "performance/open-behind": "performance.open-behind",
    "performance/io-cache": "performance.io-cache",
    "performance/read-ahead": "performance.read-ahead",
    "performance/readdir-ahead": "performance.readdir-ahead",
    "performance/nl-cache": "performance.nl-cache",
}
"""The translators that answer from memory or put work off, each with the volume's option that switches it."""


class Client(NamedTuple):
    """How one mount's client is set up."""

    options: dict[str, str]
    translators: set[str]
    """Their types."""
    is_distributed: bool
    """Each file lies on only some of the bricks, which are chosen by its name."""
    event_threads: int
    """The threads that take the bricks' answers."""

    @classmethod
    def at(cls, mount_point: Path) -> "Client":
        meta = mount_point / ".meta"
        options = {file.name: _text_of(file) for file in (meta / "root/options").iterdir()}
        types = {file.parent: _text_of(file) for file in (meta / "graphs/active").glob("*/type")}
        if not types:
            raise FileNotFoundError(meta)
        distributors = [folder for folder, kind in types.items() if kind == "cluster/distribute"]
        is_distributed = any((folder / "subvolumes/1").exists() for folder in distributors)
        threads = [int(_text_of(file)) for file in (meta / "graphs/active").glob("*/options/event-threads")]
        return cls(options, set(types.values()), is_distributed, min(threads, default=_DEFAULT_EVENT_THREADS))

    def missing_mount_options(self) -> list[str]:
        """What the mount needs and lacks, as `mount -o` takes it."""
        timeouts = _DEFAULT_TIMEOUTS | self.options
        missing = [f"{name}=0" for name in _DEFAULT_TIMEOUTS if float(timeouts[name])]
        # Without either, the kernel keeps a file's old content for good if another machine leaves its size alone.
        reads_afresh = (
            self.options.get("direct-io-mode") in _ON or self.options.get("fopen-keep-cache") in _OFF
        )
        if not reads_afresh:
            missing.append("direct-io-mode=enable")
        return missing

    def missing_volume_options(self) -> list[str]:
        """What the volume needs and lacks, as `gluster volume set` takes it."""
        return [f"{option} off" for kind, option in _CACHES.items() if kind in self.translators]


def _text_of(file: Path) -> str:
    return file.read_text().strip()
