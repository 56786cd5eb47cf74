"""Opens the ZIP of XML files that an Office, OpenDocument or EPUB document is.

Such a ZIP is called a *package*, and its files are *parts*. `Package` reads parts by name. In Office's formats
one part refers to another by the id of a *relationship*, which `OfficePart` follows.
"""

import io
import posixpath
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

DAMAGE_ERRORS = (ParseError, LookupError, ValueError, zipfile.BadZipFile, zlib.error)
"""What reading one damaged part raises."""
_ENCRYPTED_FLAG = 1


class _Relationship(NamedTuple):
    kind: str
    """The last word of its type, such as `image`."""
    target: str
    """A part's name, or an address outside the package."""


class Package:
    """The parts of one document, by names in any letter case. What is read counts against the document's limit."""

    def __init__(self, data: bytes, out: TextWriter) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._members = {
            member.filename.lower().replace("\\", "/"): member for member in self._archive.infolist()
        }
        self._out = out
        self._counted: set[str] = set()

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._members

    def read(self, part: str) -> bytes:
        member = self._members[part.lower()]
        if part not in self._counted:  # a logo on every slide counts once
            self._out.count_unpacked(member.file_size)
            self._counted.add(part)
        return unpack_member(self._archive, member)

    def xml(self, part: str) -> Element:
        return fromstring(self.read(part))


@dataclass(frozen=True)
class OfficePart:
    """One part of an Office file, and the relationships that lead from it to others."""

    package: Package
    name: str

    @classmethod
    def main(cls, data: bytes, out: TextWriter, usual_name: str) -> "OfficePart":
        """Open a document's main part: the one that the package points to, or else the one of `usual_name`."""
        package = Package(data, out)
        declared = cls(package, "").related("officeDocument")
        return declared[0] if declared else cls(package, usual_name)

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.name)

    def data(self) -> bytes:
        return self.package.read(self.name)

    def root(self) -> Element:
        return self.package.xml(self.name)

    def related(self, *kinds: str) -> list["OfficePart"]:
        """List the parts that relationships of these kinds lead to, kind by kind and then by name."""
        names: list[str] = []
        for kind in kinds:
            names += sorted(link.target for link in self._relationships.values() if link.kind == kind)
        return [OfficePart(self.package, name) for name in names if name in self.package]

    def target(self, relationship: str) -> str:
        """Return the address, or the part's name, that a relationship's id stands for. Empty if it is unknown."""
        return self._relationships[relationship].target if relationship in self._relationships else ""

    def follow(self, relationship: str) -> "OfficePart | None":
        """Return the part that a relationship's id leads to, or None if the package has no such part."""
        name = self.target(relationship)
        return OfficePart(self.package, name) if name in self.package else None

    def require(self, relationship: str) -> "OfficePart":
        """As `follow`, but reading a part that is missing raises one of `DAMAGE_ERRORS`."""
        return OfficePart(self.package, self.target(relationship))

    def embed(self, out: TextWriter, label: str = "Object") -> None:
        """Read this part as a file within the document."""
        out.embed(self.file_name, self.data, label=label)

    @cached_property
    def _relationships(self) -> dict[str, _Relationship]:
        """This part's relationships, by their ids."""
        index = posixpath.join(posixpath.dirname(self.name), "_rels", self.file_name + ".rels")
        if index not in self.package:
            return {}
        relationships = {}
        for element in self.package.xml(index):
            kind = element.get("Type", "").rpartition("/")[2]
            target = element.get("Target", "")
            if element.get("TargetMode") != "External":
                target = resolve(self.name, target)
            relationships[element.get("Id", "")] = _Relationship(kind, target)
        return relationships


def unpack_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Read a ZIP's member. No more is inflated than it claims to hold, so its claim can be trusted."""
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise UnreadableError("encrypted")
    try:
        with archive.open(member) as source:
            return source.read(member.file_size)
    except NotImplementedError:  # a rare method of compression
        raise UnreadableError("unknown") from None


def resolve(part: str, reference: str) -> str:
    """Turn a relative reference within `part` into the name of the part that it means."""
    path = posixpath.join("/", posixpath.dirname(part), unquote(reference.partition("#")[0]))
    return posixpath.normpath(path).lstrip("/")


def name_of(element: Element) -> str:
    """Return an element's name without its namespace, which differs between versions of a format."""
    return element.tag.rpartition("}")[2]


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """Return the attribute of this name in any namespace. One without a namespace is not found."""
    ending = "}" + name
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.endswith(ending)), default)
