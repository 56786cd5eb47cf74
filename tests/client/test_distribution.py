"""`carrel-client` ships or requires all that it imports. `checks/install.py` builds and installs it."""

import ast
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from carrel import __version__

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "service"
SERVER = tomllib.loads((ROOT / "pyproject.toml").read_text())
CLIENT = tomllib.loads((ROOT / "client" / "pyproject.toml").read_text())
EXTRAS = CLIENT["project"]["optional-dependencies"]
IMPORT_NAMES = {"pillow": "PIL", "typing-extensions": "typing_extensions"}


def shipped_files():
    for name in CLIENT["tool"]["hatch"]["build"]["hooks"]["custom"]["shipped"]:
        path = SOURCE / "carrel" / name
        assert path.exists()
        if path.suffix == ".py":
            yield path
        yield from path.rglob("*.py")


def imported_names(file):
    """Every dotted name that a file imports, also within a function."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def files_run_by(name):
    """Our files that the import of this name runs: its module, and each package on the way."""
    path = SOURCE
    for part in name.split("."):
        path /= part
        yield from (file for file in (path / "__init__.py", path.with_suffix(".py")) if file.exists())


def libraries_for(file):
    """An adapter may also import what the extra of its name installs."""
    requirements = CLIENT["project"]["dependencies"] + EXTRAS.get(file.stem, [])
    names = [Requirement(line).name for line in requirements]
    return {IMPORT_NAMES.get(name, name) for name in names}


def test_the_client_imports_only_what_it_ships_or_requires():
    shipped = set(shipped_files())
    assert SOURCE / "carrel/client/sync_client.py" in shipped
    for file in shipped:
        available = {"carrel", *sys.stdlib_module_names, *libraries_for(file)}
        for name in imported_names(file):
            assert name.partition(".")[0] in available, f"{file} imports {name}"
            assert set(files_run_by(name)) <= shipped, f"{file} imports {name}"


def all_requirements(project):
    return set(project["dependencies"]).union(*project["optional-dependencies"].values())


def test_the_client_has_the_servers_version_and_its_ranges_of_libraries():
    assert CLIENT["project"]["version"] == SERVER["project"]["version"] == __version__
    assert all_requirements(CLIENT["project"]) <= all_requirements(SERVER["project"])
