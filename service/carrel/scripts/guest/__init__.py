"""Python that runs inside the sandbox: small stand-ins for the standard modules and functions that Monty lacks.

The server never imports the other files here. It sends their source when a script imports one, so they keep to what
Monty has. Each has only what scripts commonly use.
"""

from functools import cache
from importlib import resources
from pathlib import PurePosixPath

MODULES = (
    "calendar",
    "difflib",
    "email",
    "glob",
    "heapq",
    "io",
    "operator",
    "pprint",
    "re",
    "shutil",
    "string",
    "textwrap",
    "types",
    "uuid",
)
HOST_MODULE = "carrel_host"
"""The module through which these reach the script's functions."""
SUCCESS = "exit(0)"
"""The message of the `SystemExit` with which a script ends well."""

_PREFIX = "_carrel_"
_FILE_NAMES = {f"{_PREFIX}{module}.py": f"{module}.py" for module in (*MODULES, "builtins_")}


def name_for(module: str) -> str:
    """The name under which a script imports one of these, which no file of a workspace is likely to have."""
    return _PREFIX + module


def source_at(path: object) -> str | None:
    """The source for a path at which Monty looks for a module, if that is one of these."""
    if isinstance(path, PurePosixPath) and path.name in _FILE_NAMES:
        return _source(_FILE_NAMES[path.name])
    return None


def is_package_of_one(path: object) -> bool:
    """Whether Monty is looking for a package that has the name of one of these, as it does first."""
    return (
        isinstance(path, PurePosixPath)
        and path.name == "__init__.py"
        and f"{path.parent.name}.py" in _FILE_NAMES
    )


@cache
def _source(file_name: str) -> str:
    return resources.files(__name__).joinpath(file_name).read_text()
