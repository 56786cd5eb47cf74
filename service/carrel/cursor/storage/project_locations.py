"""A project's location as one value, however it is spelled: as a URI, a POSIX or Windows path, or from WSL.

`parse_location` reads the spellings that Cursor stores, and `locations_meant_by` those that a user types.
"""

import os
import posixpath
import re
from dataclasses import dataclass, field
from functools import lru_cache
from unicodedata import normalize
from urllib.parse import quote, unquote

from carrel.cursor.json_values import Object

_URI = re.compile(r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]+)://(?P<authority>[^/]*)(?P<path>.*)", re.DOTALL)
_DRIVE = re.compile(r"/?(?P<letter>[A-Za-z]):(?=[/\\]|$)")
_UNC = re.compile(r"\\\\(?P<server>[^\\/]+)(?P<path>.*)", re.DOTALL)
_WSL_MOUNT = re.compile(r"/mnt/(?P<letter>[a-z])(?=/|$)")
_WSL_HOSTS = ("wsl$", "wsl.localhost")


@dataclass(frozen=True)
class ProjectLocation:
    """A folder or file, on this machine or another. Two locations are equal when they name the same one."""

    scheme: str
    host: str  # the authority in lower case
    parts: tuple[str, ...]  # the path's components, in one Unicode form
    authority: str = field(compare=False)
    path: str = field(compare=False)  # not percent-encoded, as in `/c:/My App`

    @property
    def on_windows(self) -> bool:
        return self.scheme == "file" and bool(self.authority or _DRIVE.match(self.path))

    @property
    def native(self) -> str:
        """The path as its own system writes it."""
        if not self.on_windows:
            return self.path
        path = f"//{self.authority}{self.path}" if self.authority else self.path.removeprefix("/")
        return path.replace("/", "\\")

    @property
    def uri(self) -> str:
        authority = quote(self.authority, safe=":@", errors="surrogatepass")
        path = quote(self.path, errors="surrogatepass")
        return f"{self.scheme}://{authority}{path}"

    def uri_object(self) -> Object:
        """The JSON object in which Cursor stores a URI. Only `external` is percent-encoded."""
        stored: Object = {
            "$mid": 1,
            "fsPath": self.native,
            "external": self.uri,
            "path": self.path,
            "scheme": self.scheme,
        }
        if self.authority:
            stored["authority"] = self.authority
        if self.on_windows:
            stored["_sep"] = 1
        return stored

    def relative_to(self, root: "ProjectLocation") -> str | None:
        """The path from `root` to here, or None if this is not in it. Only whole components match."""
        depth = len(root.parts)
        if (self.scheme, self.host, self.parts[:depth]) != (root.scheme, root.host, root.parts):
            return None
        components = self.path.removeprefix("/").split("/")
        return "/".join(components[depth:])

    def join(self, relative: str) -> "ProjectLocation":
        return make_location(self.scheme, self.authority, f"{self.path}/{relative}")


@lru_cache(maxsize=4096)  # thousands of headers name the same few folders
def make_location(scheme: str, authority: str, path: str) -> ProjectLocation:
    """The normalised location with these parts of a URI, which are already decoded."""
    if drive := _DRIVE.match(path):
        path = f"/{drive['letter'].lower()}:" + path[drive.end() :].replace("\\", "/")
    path = posixpath.normpath("/" + path.lstrip("/"))
    if scheme == "file" and authority == "localhost":
        authority = ""
    parts = tuple(filter(None, normalize("NFC", path).split("/")))
    return ProjectLocation(scheme.lower(), authority.lower(), parts, authority, path)


def parse_location(value: object) -> ProjectLocation | None:
    """The location in a URI string, a URI object or an absolute path. None for any other value."""
    if isinstance(value, dict):
        scheme = value.get("scheme")
        authority = value.get("authority")
        path = value.get("path")
        if isinstance(scheme, str) and isinstance(path, str):
            return make_location(scheme, authority if isinstance(authority, str) else "", path)
        value = value.get("external") or value.get("fsPath") or path
    if not isinstance(value, str):
        return None
    if uri := _URI.fullmatch(value):
        return make_location(uri["scheme"], unquote(uri["authority"]), unquote(uri["path"]))
    if unc := _UNC.fullmatch(value):
        return make_location("file", unc["server"], unc["path"].replace("\\", "/"))
    if value.startswith("/") or _DRIVE.match(value):
        return make_location("file", "", value)
    return None


def is_uri(text: str) -> bool:
    return _URI.match(text) is not None


def locations_meant_by(typed: str) -> list[ProjectLocation]:
    """The locations that a typed path may mean: the literal one, then those on the other side of WSL.

    The folder need not exist.
    """
    path = os.path.expanduser(typed)
    literal = parse_location(path) or parse_location(os.path.abspath(path))
    if literal is None:
        return []
    locations = [literal]
    if literal.scheme == "file" and literal.host in _WSL_HOSTS:
        distribution, _, inside = literal.path.removeprefix("/").partition("/")
        locations += _seen_from_windows(distribution, f"/{inside}")
    elif not is_uri(path) and (mount := _WSL_MOUNT.match(literal.path)):
        locations.append(make_location("file", "", f"{mount['letter']}:{literal.path[mount.end() :]}"))
    if not is_uri(path) and (running_in := os.environ.get("WSL_DISTRO_NAME")):
        locations += _seen_from_windows(running_in, literal.path)
    return locations


def _seen_from_windows(distribution: str, path: str) -> list[ProjectLocation]:
    """The ways in which Cursor on Windows can open a path of a WSL distribution."""
    as_remote = make_location("vscode-remote", f"wsl+{distribution}", path)
    as_shares = [make_location("file", host, f"/{distribution}{path}") for host in _WSL_HOSTS]
    return [as_remote, *as_shares]
