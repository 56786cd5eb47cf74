"""What a group is given: its sizes, a scratch folder, and the peers."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from run import TOOLS, find_uv

T = TypeVar("T")

PEERS = TOOLS / "peers"


class MissingError(Exception):
    """A group cannot run on this machine. The message says what to install."""


class MissingDataError(MissingError):
    """A group needs data that is no part of the project, and that no package brings."""


@dataclass(frozen=True)
class Bench:
    scratch: Path
    """Empty at first, and removed when the group ends."""
    quick: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    """The peers that the group used, for the page."""

    @property
    def rounds(self) -> int:
        return self.size(9, quick=2)

    def size(self, full: T, *, quick: T) -> T:
        return quick if self.quick else full

    def program(self, name: str, package: str | None = None) -> str:
        """The path of a program that has to be installed. Its version is noted."""
        path = shutil.which(name)
        if path is None:
            raise MissingError(f"`{name}` is not on the PATH. On Debian: apt install {package or name}")
        said = subprocess.run([path, "--version"], capture_output=True, text=True, timeout=30)
        if version := re.search(r"\d+(\.\d+)+", said.stdout):
            self.versions[package or name] = version[0]
        return path

    def python_peer(self, package: str, version: str) -> Path:
        """A folder for PYTHONPATH that holds this package and all it needs."""
        python = sys.implementation.cache_tag
        install = [find_uv(), "pip", "install", "--quiet", "--compile-bytecode", "--python", sys.executable]
        return self._peer(package, version, python, [*install, f"{package}=={version}", "--target"])

    def node_peer(self, package: str, version: str) -> Path:
        """The folder of this npm package."""
        install = [self.program("npm"), "install", "--silent", "--ignore-scripts", f"{package}@{version}"]
        return self._peer(package, version, "node", [*install, "--prefix"]) / "node_modules" / package

    def _peer(self, package: str, version: str, runtime: str, install_into: list[str]) -> Path:
        folder = PEERS / f"{package.rpartition('/')[2]}-{version}-{runtime}"
        if not (finished := folder / ".installed").exists():
            print(f"Installing {package} {version} into {folder}", file=sys.stderr)
            folder.mkdir(parents=True, exist_ok=True)
            subprocess.run([*install_into, str(folder)], check=True, timeout=300)
            finished.touch()
        self.versions[package] = version
        return folder
