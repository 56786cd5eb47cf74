"""Where a project lies, whichever way it is spelled: a URI, a POSIX or Windows path, or as WSL sees it."""

import os
import posixpath
import re
from dataclasses import dataclass, field
from functools import lru_cache
from unicodedata import normalize
from urllib.parse import quote, unquote

from carrel.cursor.json_values import Object

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://([^/]*)(.*)", re.DOTALL)
_DRIVE = re.compile(r"/?([A-Za-z]):(?=[/\\]|$)")
_UNC = re.compile(r"\\\\([^\\/]+)(.*)", re.DOTALL)
_WSL_MOUNT = re.compile(r"/mnt/([a-z])(?=/|$)")
_WSL_HOSTS = ("wsl$", "wsl.localhost")


@dataclass(frozen=True)
class ProjectPlace:
    """Two places are equal when they are the same folder. `path` is decoded, as in `/c:/My App`."""

    scheme: str
    host: str
    parts: tuple[str, ...]
    authority: str = field(compare=False)
    path: str = field(compare=False)

    @property
    def on_windows(self) -> bool:
        return self.scheme == "file" and bool(self.authority or _DRIVE.match(self.path))

    @property
    def native(self) -> str:
        """The path as its own system writes it."""
        if not self.on_windows:
            return self.path
        return (f"//{self.authority}{self.path}" if self.authority else self.path[1:]).replace("/", "\\")

    @property
    def uri(self) -> str:
        path = quote(self.path, errors="surrogatepass")
        return f"{self.scheme}://{quote(self.authority, safe=':@', errors='surrogatepass')}{path}"

    def uri_object(self) -> Object:
        """The form in which Cursor stores a URI. Only `external` is percent-encoded."""
        stored: Object = {"$mid": 1, "fsPath": self.native, "external": self.uri, "path": self.path}
        stored["scheme"] = self.scheme
        if self.authority:
            stored["authority"] = self.authority
        if self.on_windows:
            stored["_sep"] = 1
        return stored

    def below(self, root: "ProjectPlace") -> str | None:
        """The path from `root` to here, on whole components, or None if this is not in it."""
        depth = len(root.parts)
        if (self.scheme, self.host, self.parts[:depth]) != (root.scheme, root.host, root.parts):
            return None
        return "/".join(self.path.split("/")[depth + 1 :])

    def join(self, relative: str) -> "ProjectPlace":
        return place(self.scheme, self.authority, f"{self.path}/{relative}")


@lru_cache(maxsize=4096)  # thousands of headers name the same few folders
def place(scheme: str, authority: str, path: str) -> ProjectPlace:
    if drive := _DRIVE.match(path):
        path = f"/{drive[1].lower()}:" + path[drive.end() :].replace("\\", "/")
    path = posixpath.normpath("/" + path.lstrip("/"))
    if scheme == "file" and authority == "localhost":
        authority = ""
    parts = tuple(filter(None, normalize("NFC", path).split("/")))
    return ProjectPlace(scheme.lower(), authority.lower(), parts, authority, path)


def from_stored(value: object) -> ProjectPlace | None:
    """The place in a URI string, a URI object or an absolute path."""
    if isinstance(value, dict):
        scheme, authority, path = value.get("scheme"), value.get("authority"), value.get("path")
        if isinstance(scheme, str) and isinstance(path, str):
            return place(scheme, authority if isinstance(authority, str) else "", path)
        value = value.get("external") or value.get("fsPath") or path
    if not isinstance(value, str):
        return None
    if uri := _URI.fullmatch(value):
        return place(uri[1], unquote(uri[2]), unquote(uri[3]))
    if unc := _UNC.fullmatch(value):
        return place("file", unc[1], unc[2].replace("\\", "/"))
    return place("file", "", value) if value.startswith("/") or _DRIVE.match(value) else None


def is_uri(text: str) -> bool:
    return _URI.match(text) is not None


def spellings(typed: str) -> list[ProjectPlace]:
    """The places that a typed path may mean, the literal one first. The folder need not exist."""
    path = os.path.expanduser(typed)
    literal = from_stored(path) or from_stored(os.path.abspath(path))
    if literal is None:
        return []
    found = [literal]
    if literal.scheme == "file" and literal.host in _WSL_HOSTS:
        distribution, _, inside = literal.path[1:].partition("/")
        found.append(place("vscode-remote", f"wsl+{distribution}", inside))
        found += [place("file", host, literal.path) for host in _WSL_HOSTS]
    elif not is_uri(path) and (mount := _WSL_MOUNT.match(literal.path)):
        found.append(place("file", "", f"{mount[1]}:{literal.path[mount.end() :]}"))
    if not is_uri(path) and (running_in := os.environ.get("WSL_DISTRO_NAME")):
        found.append(place("vscode-remote", f"wsl+{running_in}", literal.path))
        found += [place("file", host, f"/{running_in}{literal.path}") for host in _WSL_HOSTS]
    return found
