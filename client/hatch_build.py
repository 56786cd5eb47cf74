"""Builds `carrel-client` from the client's part of `service/carrel`.

Installers let two distributions overwrite and delete each other's files. So this one keeps its `carrel` package in a
folder of its own, which `carrel_client.pth` puts on the path after site-packages. Where the server is installed too,
Python finds the server's package first, and that has the client in it.
"""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ClientFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        project = Path(self.root)
        is_sdist = (project / "PKG-INFO").exists()
        if is_sdist:  # it has the files in place
            return
        package = project.parent / "service" / "carrel"
        for name in self.config["shipped"]:
            build_data["force_include"][str(package / name)] = f"_carrel_client/carrel/{name}"
