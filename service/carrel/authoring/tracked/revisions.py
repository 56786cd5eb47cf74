"""Marks runs, paragraph breaks and rows as inserted or deleted, or with tracking off just changes them.

As in Word, an author who deletes their own insertion takes it back, and leaves no trace of it.
"""

import itertools
from bisect import bisect_right
from copy import deepcopy
from datetime import UTC, datetime

from carrel.authoring.tracked.markup import (
    Node,
    ancestors,
    attribute,
    copy_properties,
    find,
    is_removed,
    make,
    make_run,
    name_of,
    parent_of,
    qualified,
    refusal,
    remove,
    set_text,
)
from carrel.authoring.tracked.word_file import WordFile

_DELETED_NAMES = {"t": "delText", "instrText": "delInstrText"}
_INSERTIONS = ("ins", "moveTo")
_WRAPPERS = (*_INSERTIONS, "hyperlink", "smartTag")


class Revisions:
    """One author's changes to a file."""

    def __init__(self, file: WordFile, author: str, *, is_tracked: bool) -> None:
        self.file = file
        self.author = author
        self.is_tracked = is_tracked
        self.date = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        taken = {
            str(found) for root in file.roots.values() for found in root.xpath("//@*[local-name() = 'id']")
        }
        self._free_ids = (str(number) for number in itertools.count(1) if str(number) not in taken)
        self._pieces: dict[Node, list[tuple[int, Node]]] = {}
        """For a `t` that has been cut: each piece, and where in the original text it starts."""
        self._deletions: set[Node] = set()
        self._text_boxes: set[Node] = set()

    def next_id(self) -> str:
        return next(self._free_ids)

    def touch(self, node: Node) -> None:
        """Note that the element is about to change."""
        self.file.touch(node)
        self._text_boxes.update(ancestors(node, "txbxContent"))

    def mark(self, kin: Node, name: str) -> Node:
        """A new `ins` or `del`."""
        return make(kin, name, id=self.next_id(), author=self.author, date=self.date)

    def is_own(self, node: Node | None) -> bool:
        """Whether it is the mark of an insertion by this author."""
        return name_of(node) == "ins" and attribute(node, "author") == self.author

    # Cutting

    def piece_from(self, node: Node, offset: int) -> Node:
        """The piece of a `t` that starts at an offset of its original text. It is cut there if need be."""
        pieces = self._pieces.setdefault(node, [(0, node)])
        place = bisect_right(pieces, offset, key=lambda piece: piece[0])
        start, piece = pieces[place - 1]
        text = piece.text or ""
        if 0 < offset - start < len(text):
            rest = make(piece, "t")
            set_text(rest, text[offset - start :])
            set_text(piece, text[: offset - start])
            piece.addnext(rest)
            pieces.insert(place, (offset, rest))
            return rest
        return piece

    def pieces_between(self, node: Node, start: int, end: int) -> list[Node]:
        """The pieces that hold just that range of a `t`'s original text."""
        self.piece_from(node, start)
        self.piece_from(node, end)
        return [piece for offset, piece in self._pieces[node] if start <= offset < end]

    def own_run(self, node: Node) -> Node:
        """Give a child of a run, or something within one, a run to itself. An equation stands for itself."""
        while name_of(node.getparent()) != "r":
            if name_of(node.getparent()) in ("p", ""):
                return node
            node = parent_of(node)
        if node.getnext() is not None:
            self._split_after(node)
        previous = node.getprevious()
        if previous is not None and name_of(previous) != "rPr":
            self._split_after(previous)
        return parent_of(node)

    def leave_insertions(self, node: Node) -> None:
        """Lift an element out of the tracked insertion that it is in, which is cut in two for that."""
        while name_of(wrapper := parent_of(node)) in _INSERTIONS:
            if node.getnext() is not None:
                self._split_after(node)
            wrapper.addnext(node)
            if len(wrapper) == 0:
                remove(wrapper)

    def _split_after(self, node: Node) -> None:
        """Move all that follows an element into a copy of its parent."""
        parent = parent_of(node)
        second = parent.makeelement(parent.tag, parent.attrib)
        if (properties := find(parent, "rPr")) is not None:
            second.append(deepcopy(properties))
        self._renumber(second)
        second.extend(list(node.itersiblings()))
        parent.addnext(second)

    def _renumber(self, copy: Node) -> None:
        """Give the tracked changes in a copy ids of their own."""
        for node in copy.iter():
            if attribute(node, "author") and attribute(node, "id"):
                node.set(qualified(node, "id"), self.next_id())

    # Runs

    def new_run(self, kin: Node, text: str, properties: Node | None) -> Node:
        """An inserted run."""
        run = make_run(kin, text, properties)
        if not self.is_tracked:
            return run
        insertion = self.mark(kin, "ins")
        insertion.append(run)
        return insertion

    def delete(self, node: Node) -> None:
        """Delete a child of a run."""
        if is_removed(node) or next(ancestors(node, "p"), None) is None:
            return
        self.touch(node)
        run = self.own_run(node)
        is_for_good = not self.is_tracked or self.is_own(run.getparent())
        if name_of(node) in ("footnoteReference", "endnoteReference"):
            self._delete_note(node, is_for_good=is_for_good)
        if is_for_good:
            wrapper = parent_of(run)
            remove(run)
            while len(wrapper) == 0 and name_of(wrapper) in _WRAPPERS:
                emptied = wrapper
                wrapper = parent_of(emptied)
                remove(emptied)
            return
        if name_of(node) in _DELETED_NAMES:
            node.tag = qualified(node, _DELETED_NAMES[name_of(node)])
        deletion = run.getprevious()
        if deletion is None or deletion not in self._deletions:
            deletion = self.mark(run, "del")
            self._deletions.add(deletion)
            run.addprevious(deletion)
        deletion.append(run)
        following = deletion.getnext()
        if following is not None and following in self._deletions:
            deletion.extend(list(following))
            remove(following)

    def _delete_note(self, reference: Node, *, is_for_good: bool) -> None:
        notes = self.file.root_of(name_of(reference).replace("Reference", "s"))
        for note in list(notes) if notes is not None else ():
            if attribute(note, "id") == attribute(reference, "id"):
                self.touch(note)
                if is_for_good:
                    remove(note)
                else:
                    for node in contents_of(note):
                        self.delete(node)

    def spell_out(self, simple: Node) -> list[Node]:
        """Turn a `fldSimple`, which cannot be marked as deleted, into runs. Returns the children of the new ones."""
        begin, separate, end = (
            make(simple, "fldChar", fldCharType=step) for step in ("begin", "separate", "end")
        )
        instruction = make(simple, "instrText")
        set_text(instruction, attribute(simple, "instr"))
        result = [node for node in simple if name_of(node) != "fldData"]
        for node in (begin, instruction, separate, *result, end):
            if node in result:
                simple.addprevious(node)
            else:
                run = make(simple, "r")
                run.append(node)
                simple.addprevious(run)
        remove(simple)
        return [begin, instruction, separate, end]

    # Paragraph breaks

    def mark_break(self, paragraph: Node, name: str) -> None:
        """Mark the break at a paragraph's end with an `ins` or a `del`."""
        if not self.is_tracked:
            return
        properties = find(paragraph, "pPr")
        if properties is None:
            properties = make(paragraph, "pPr")
            paragraph.insert(0, properties)
        marks = find(properties, "rPr")
        if marks is None:
            marks = make(paragraph, "rPr")
            closing = [node for node in properties if name_of(node) in ("sectPr", "pPrChange")]
            properties.insert(len(properties) - len(closing), marks)
        if find(marks, name) is None:
            marks.insert(0 if find(marks, "ins") is None else 1, self.mark(paragraph, name))

    def split_paragraph(self, at: Node) -> None:
        """Insert a paragraph break before a child of a paragraph. The paragraph keeps what follows."""
        paragraph = parent_of(at)
        if name_of(paragraph) != "p":
            raise refusal(
                "A link or a content control cannot hold a paragraph break.", "Put it before or after."
            )
        first = make(paragraph, "p")
        if (properties := copy_properties(find(paragraph, "pPr"), "sectPr")) is not None:
            first.append(properties)
        first.extend([node for node in at.itersiblings(preceding=True) if name_of(node) != "pPr"][::-1])
        paragraph.addprevious(first)
        self.mark_break(first, "ins")

    def delete_break(self, paragraph: Node) -> None:
        """Delete the break at a paragraph's end, so that it runs into the next."""
        self.touch(paragraph)
        if self.is_tracked and not self.is_own(find(paragraph, "pPr", "rPr", "ins")):
            self.mark_break(paragraph, "del")
            return
        following = next(paragraph.itersiblings("{*}p"), None)
        if following is None:
            return
        content = [node for node in paragraph if name_of(node) != "pPr"]
        start = 0 if find(following, "pPr") is None else 1
        has_text = any(not is_removed(node) for node in paragraph.iter("{*}t"))
        following[start:start] = content
        if has_text and not self.is_tracked:
            _take_format(following, paragraph)
        remove(paragraph)

    # Finishing

    def update_fallbacks(self) -> None:
        """Copy each edited text box into the second form in which Word stores it for older programs."""
        for box in self._text_boxes:
            choice = next(ancestors(box, "Choice"), None)
            fallback = None if choice is None else find(parent_of(choice), "Fallback")
            if choice is None or fallback is None:
                continue
            boxes = list(choice.iter("{*}txbxContent"))
            twins = list(fallback.iter("{*}txbxContent"))
            if twins and len(twins) != len(boxes):
                raise refusal(
                    "That text box is stored twice, in forms that differ.", "Leave it to a person with Word."
                )
            if twins:
                twin = twins[boxes.index(box)]
                twin[:] = [deepcopy(node) for node in box]
                self._renumber(twin)


def contents_of(parent: Node) -> list[Node]:
    """The children of all runs in it, but for their properties and for comments, which outlive their text."""
    nodes = [node for run in parent.iter(qualified(parent, "r")) for node in run]
    return [node for node in nodes if name_of(node) not in ("rPr", "commentReference")]


def _take_format(paragraph: Node, model: Node) -> None:
    """Format a paragraph as another, but keep what belongs to its own break."""
    properties = copy_properties(find(model, "pPr"), "rPr", "sectPr")
    if properties is None:
        properties = make(paragraph, "pPr")
    if (own := find(paragraph, "pPr")) is not None:
        properties.extend([node for node in own if name_of(node) in ("rPr", "sectPr")])
        remove(own)
    paragraph.insert(0, properties)
