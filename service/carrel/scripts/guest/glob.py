"""`glob.glob`, by way of `Path.glob`."""

from pathlib import Path
from typing import Any


def glob(pathname: Any, recursive: bool = False, root_dir: Any = None) -> list[str]:
    pattern = str(pathname) if recursive else str(pathname).replace("**", "*")
    start = ""
    for lead in ("./", "/workspace/"):
        if pattern.startswith(lead):
            start = lead
            pattern = pattern.removeprefix(lead)
    root = Path(root_dir or ".")
    hidden_allowed = _count_hidden(pattern)
    found = ["/".join(path.parts[len(root.parts) :]) for path in root.glob(pattern)]
    shown = [path for path in found if path and _count_hidden(path) <= hidden_allowed]
    end = "/" if pattern.endswith("/") else ""
    return sorted([start + path + end for path in shown])


def _count_hidden(path: str) -> int:
    return ("/" + path).count("/.")


def iglob(pathname: Any, recursive: bool = False, root_dir: Any = None) -> Any:
    return iter(glob(pathname, recursive, root_dir))
