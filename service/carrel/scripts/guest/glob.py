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
    if root_dir is None and (reference := _reference_of(pattern)):
        start += reference
        pattern = pattern.removeprefix(reference)
        root = Path(reference)
    hidden_allowed = _count_hidden(pattern)
    found = ["/".join(path.parts[len(root.parts) :]) for path in root.glob(pattern)]
    shown = [path for path in found if path and _count_hidden(path) <= hidden_allowed]
    end = "/" if pattern.endswith("/") else ""
    return sorted([start + path + end for path in shown])


def _reference_of(pattern: str) -> str:
    """The `firm:` of `firm:*.csv`, which is a folder although no slash follows it. Empty if there is none."""
    name, _, rest = pattern.split("/")[0].partition(":")
    return f"{name}:" if rest and Path(f"{name}:").is_dir() else ""


def _count_hidden(path: str) -> int:
    return ("/" + path).count("/.")


def iglob(pathname: Any, recursive: bool = False, root_dir: Any = None) -> Any:
    return iter(glob(pathname, recursive, root_dir))
