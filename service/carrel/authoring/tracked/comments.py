"""Adds a comment to a stretch of a document."""

from lxml import etree

from carrel.authoring.tracked.markup import Node, ancestors, make, make_run, name_of, qualified, refusal
from carrel.authoring.tracked.revisions import Revisions

_PARTS_WITH_COMMENTS = ("document", "footnotes", "endnotes")


def add_comment(revisions: Revisions, text: str, nodes: list[Node]) -> None:
    """Comment on all from the first of these runs, or children of runs, to the last."""
    root = nodes[0].getroottree().getroot() if nodes else None
    if (
        root is None
        or name_of(root) not in _PARTS_WITH_COMMENTS
        or next(ancestors(nodes[0], "txbxContent"), None) is not None
    ):
        raise refusal(
            "Word has no comments in a header, a footer or a text box, or on no text at all.",
            "Leave `comment` out, and put it on some words of the body.",
        )
    marked = set(nodes)
    in_order = [node for node in root.iter() if node in marked]
    comments = _comments_of(revisions, root)
    comment_id = revisions.next_id()

    start = make(root, "commentRangeStart", id=comment_id)
    end = make(root, "commentRangeEnd", id=comment_id)
    reference = make(root, "r")
    reference.append(make(root, "commentReference", id=comment_id))
    _run_of(revisions, in_order[0]).addprevious(start)
    _run_of(revisions, in_order[-1]).addnext(end)
    revisions.leave_insertions(start)  # so that the comment stays if the insertion is rejected
    revisions.leave_insertions(end)
    end.addnext(reference)
    revisions.touch(start)

    initials = "".join(word[0] for word in revisions.author.split()[:3]).upper()
    comment = make(
        root, "comment", id=comment_id, author=revisions.author, date=revisions.date, initials=initials
    )
    for line in text.split("\n"):
        paragraph = make(root, "p")
        paragraph.append(make_run(root, line))
        comment.append(paragraph)
    comments.append(comment)
    revisions.touch(comments)


def _run_of(revisions: Revisions, node: Node) -> Node:
    return node if name_of(node) in ("r", "ins") else revisions.own_run(node)


def _comments_of(revisions: Revisions, kin: Node) -> Node:
    comments = revisions.file.root_of("comments")
    if comments is None:
        comments = etree.Element(qualified(kin, "comments"), nsmap={"w": etree.QName(kin).namespace or ""})
        revisions.file.add_part("comments", comments)
    return comments
