"""A ZIP of XML parts, as Office, OpenDocument and EPUB files are."""

import io
import posixpath
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

DAMAGE = (ParseError, LookupError, ValueError, zipfile.BadZipFile, zlib.error)
"""What reading one damaged part raises."""


class Package:
    def __init__(self, data: bytes, out: TextWriter) -> None:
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


@dataclass(frozen=True)
class Part:
    """One part of an Office file, and the relationships that lead from it to others."""

    package: Package
    name: str

    @classmethod
    def main(cls, data: bytes, out: TextWriter, usual_name: str) -> "Part":
        package = Package(data, out)
        return next(iter(cls(package, "").related("officeDocument")), cls(package, usual_name))

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.name)

    def data(self) -> bytes:
        return self.package.read(self.name)

    def root(self) -> Element:
        return self.package.xml(self.name)

    def related(self, *kinds: str) -> list["Part"]:
        """A kind is the last word of a relationship's type."""
        names = [
            name for kind in kinds for name in sorted(to for of, to in self._links.values() if of == kind)
        ]
        return [Part(self.package, name) for name in names if name in self.package]

    def target(self, relationship: str) -> str:
        """The address, or the part's name, that a relationship's id stands for."""
        return self._links[relationship][1] if relationship in self._links else ""

    def follow(self, relationship: str) -> "Part | None":
        name = self.target(relationship)
        return Part(self.package, name) if name in self.package else None

    def require(self, relationship: str) -> "Part":
        """As `follow`, but reading a part that is missing raises one of `DAMAGE`."""
        return Part(self.package, self.target(relationship))

    def embed(self, out: TextWriter, label: str = "Object") -> None:
        out.embed(self.file_name, self.data, label=label)

    @cached_property
    def _links(self) -> dict[str, tuple[str, str]]:
        """The kind and the target of each, by its id."""
        index = posixpath.join(posixpath.dirname(self.name), "_rels", self.file_name + ".rels")
        links = {}
        for each in self.package.xml(index) if index in self.package else ():
            target = each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = resolve(self.name, target)
            links[each.get("Id", "")] = each.get("Type", "").rpartition("/")[2], target
        return links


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
