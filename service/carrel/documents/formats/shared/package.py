"""A ZIP of XML parts, as Office, OpenDocument and EPUB files are."""

import io
import posixpath
import zipfile
import zlib
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

from carrel.documents.refusals import UnreadableError
from carrel.documents.transcript import Transcript

DAMAGE = (ParseError, LookupError, ValueError, zipfile.BadZipFile, zlib.error)
"""What reading one damaged part raises."""


class Link(NamedTuple):
    kind: str
    """The last word of the relationship's type."""
    target: str
    """A part's name, or an address outside the package."""


class Package:
    def __init__(self, data: bytes, out: Transcript) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._members = {each.filename.lower().replace("\\", "/"): each for each in self._archive.infolist()}
        self._out = out
        self._counted: set[str] = set()

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._members

    def read(self, part: str) -> bytes:
        member = self._members[part.lower()]
        if part not in self._counted:  # a logo on every slide counts once
            self._out.unpack(member.file_size)
            self._counted.add(part)
        return unpacked(self._archive, member)

    def xml(self, part: str) -> Element:
        return fromstring(self.read(part))

    def links(self, part: str) -> dict[str, Link]:
        """What an Office part refers to, by id. The part `""` is the package itself."""
        folder, name = posixpath.split(part)
        index = posixpath.join(folder, "_rels", name + ".rels")
        links = {}
        for each in self.xml(index) if index in self else ():
            target = each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = resolve(part, target)
            links[each.get("Id", "")] = Link(each.get("Type", "").rpartition("/")[2], target)
        return links

    def related(self, part: str, kind: str) -> list[str]:
        links = self.links(part).values()
        return [link.target for link in links if link.kind == kind and link.target in self]


def unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """No more is inflated than the member claims to hold, so its claim can be trusted."""
    if member.flag_bits & 1:
        raise UnreadableError("encrypted")
    try:
        with archive.open(member) as source:
            return source.read(member.file_size)
    except NotImplementedError:  # a rare method of compression
        raise UnreadableError("unknown") from None


def resolve(part: str, reference: str) -> str:
    """The name of the part that `part` refers to."""
    path = posixpath.join("/", posixpath.dirname(part), unquote(reference.partition("#")[0]))
    return posixpath.normpath(path).lstrip("/")


def name_of(element: Element) -> str:
    """Elements go by their local names, which are the same in each version's namespace."""
    return element.tag.rpartition("}")[2]


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """The attribute of this name in any namespace."""
    ending = "}" + name
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.endswith(ending)), default)
