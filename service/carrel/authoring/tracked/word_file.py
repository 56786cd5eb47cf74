"""Opens a Word file for editing, refuses one that must not be edited, and saves it with only the edited parts new."""

import io
import posixpath
import zipfile
from copy import copy
from typing import Any

from lxml import etree

from carrel.authoring.tracked.markup import Node, attribute, find, name_of
from carrel.documents.formats.shared.package import OfficePart, Package, unpack_member
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter
from carrel.errors import CarrelError

_CONTENT_TYPES = "[Content_Types].xml"
_RELATIONSHIPS = "http://schemas.openxmlformats.org/package/2006/relationships"
_ON = ("1", "true", "on")


class WordFile(Package):
    """A package whose XML is parsed once, so that the reader's elements are the ones that get edited."""

    def __init__(self, data: bytes, out: TextWriter) -> None:
        super().__init__(data, out)
        self.roots: dict[str, Node] = {}
        """The parts that have been parsed or made, by their names in lower case."""
        self._touched: set[Node] = set()
        self._new_names: list[str] = []
        self._added_by_kind: dict[str, Node] = {}
        if sum(member.file_size for member in self._archive.infolist()) > out.limits.max_bytes:
            raise UnreadableError("large")
        declared = OfficePart(self, "").related("officeDocument")
        self.main = declared[0] if declared else OfficePart(self, "word/document.xml")

    def xml(self, part: str) -> Any:
        if part.lower() not in self.roots:
            parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
            try:
                root = etree.fromstring(self.read(part), parser)
            except etree.XMLSyntaxError as error:
                raise ValueError(part) from error
            if root.getroottree().docinfo.doctype:  # Word opens no such file
                raise ValueError(part)
            self.roots[part.lower()] = root
        return self.roots[part.lower()]

    def root_of(self, kind: str) -> Node | None:
        """The root of the part of that kind, such as `comments`."""
        parts = self.main.related(kind)
        return self.xml(parts[0].name) if parts else self._added_by_kind.get(kind)

    def check_protection(self, *, changes_text: bool, is_tracked: bool) -> None:
        """Refuse what Word would not let a person do."""
        if OfficePart(self, "").related("origin"):
            raise _forbidden("The document is digitally signed, and an edit would break the signature.")
        settings = self.root_of("settings")
        to_write = find(settings, "writeProtection")
        if attribute(to_write, "hash") or attribute(to_write, "hashValue"):
            raise _forbidden("The document needs a password to be changed.")
        protection = find(settings, "documentProtection")
        allowed = attribute(protection, "edit") if attribute(protection, "enforcement") in _ON else ""
        if allowed in ("readOnly", "forms"):
            raise _forbidden("The document is protected against editing.")
        if allowed == "comments" and changes_text:
            hint = "Pass the same text as `old_text` and `new_text`, with a `comment`."
            raise _forbidden("The document is protected, and allows only comments.", hint)
        if allowed == "trackedChanges" and changes_text and not is_tracked:
            raise _forbidden("The document allows only tracked changes.", "Leave `track_changes` out.")

    def touch(self, node: Node) -> None:
        """Have the part that holds this element saved."""
        self._touched.add(node.getroottree().getroot())

    def add_part(self, kind: str, root: Node) -> None:
        """Add a part of that kind, and relate the main part to it."""
        folder = posixpath.dirname(self.main.name)
        file_name = f"{kind}.xml"
        while posixpath.join(folder, file_name) in self:
            file_name = f"more-{file_name}"
        name = posixpath.join(folder, file_name)
        self._add(name, root)
        self._added_by_kind[kind] = root

        index_name = posixpath.join(folder, "_rels", f"{self.main.file_name}.rels")
        if index_name not in self:
            self._add(
                index_name, etree.Element(f"{{{_RELATIONSHIPS}}}Relationships", nsmap={None: _RELATIONSHIPS})
            )
        index = self.xml(index_name)
        taken = {link.get("Id") for link in index}
        new_id = next(f"rId{number}" for number in range(1, len(taken) + 2) if f"rId{number}" not in taken)
        self._append(index, "Relationship", Id=new_id, Type=self._relationship_type(kind), Target=file_name)
        if _CONTENT_TYPES in self:
            content_type = f"application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml"
            self._append(self.xml(_CONTENT_TYPES), "Override", PartName=f"/{name}", ContentType=content_type)

    def save(self) -> bytes:
        saved = io.BytesIO()
        with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
            for member in self._archive.infolist():
                root = self.roots.get(member.filename.lower().replace("\\", "/"))
                is_edited = root is not None and root in self._touched
                data = _serialised(root) if is_edited else unpack_member(self._archive, member)
                entry = copy(member)
                entry.extra = b""  # it may hold the old sizes
                archive.writestr(entry, data)
            for name in self._new_names:
                archive.writestr(name, _serialised(self.roots[name.lower()]))
        return saved.getvalue()

    def _add(self, name: str, root: Node) -> None:
        self.roots[name.lower()] = root
        self._new_names.append(name)

    def _append(self, root: Node, name: str, **attributes: str) -> None:
        etree.SubElement(root, etree.QName(etree.QName(root).namespace, name), attributes)
        self.touch(root)

    def _relationship_type(self, kind: str) -> str:
        if "purl.oclc.org" in str(self.xml(self.main.name).tag):  # the strict form
            return f"http://purl.oclc.org/ooxml/officeDocument/relationships/{kind}"
        return f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}"

    def body(self) -> Node:
        root = self.xml(self.main.name)
        body = find(root, "body")
        if name_of(root) != "document" or body is None:
            raise UnreadableError("damaged")
        return body


def _serialised(root: Any) -> bytes:
    return etree.tostring(root.getroottree(), xml_declaration=True, encoding="UTF-8", standalone=True)


def _forbidden(cause: str, hint: str = "Ask for a copy that may be edited.") -> CarrelError:
    return CarrelError("forbidden", f"{cause} Nothing was changed.", hint)
