"""One part of a DOCX, and the relationships that lead from it to others."""

import io
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from xml.etree.ElementTree import Element, iterparse

from carrel.documents.formats.shared.package import Link, Package, name_of
from carrel.documents.refusals import UnreadableError


@dataclass(frozen=True)
class Part:
    package: Package
    name: str

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.name)

    def data(self) -> bytes:
        return self.package.read(self.name)

    def root(self) -> Element:
        return self.package.xml(self.name)

    def blocks(self) -> Iterator[Element]:
        """The children of the body, one at a time, since the tree of a long document is many times its size."""
        above: list[Element] = []
        for event, element in iterparse(io.BytesIO(self.data()), ("start", "end")):
            if event == "start":
                if not above and name_of(element) != "document":
                    raise UnreadableError("damaged")
                above.append(element)
                continue
            above.pop()
            if len(above) == 2:
                yield element
                above[-1].remove(element)

    def related(self, kind: str) -> list["Part"]:
        return [Part(self.package, name) for name in sorted(self.package.related(self.name, kind))]

    def target(self, relationship: str) -> str:
        """The address, or the part's name, that a relationship's id stands for."""
        return self._links[relationship].target if relationship in self._links else ""

    def follow(self, relationship: str) -> "Part | None":
        name = self.target(relationship)
        return Part(self.package, name) if name in self.package else None

    @cached_property
    def _links(self) -> dict[str, Link]:
        return self.package.links(self.name)
