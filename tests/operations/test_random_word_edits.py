"""Random edits of a Word file: it reads as was asked for, and rejecting the changes gives back what it was."""

import random
import re

from lxml import etree

from carrel.authoring.tracked.edit import edit_document
from carrel.authoring.tracked.view import View
from carrel.documents import Limits
from carrel.errors import CarrelError
from tests.documents.samples import WORD, docx, paragraph, run
from tests.documents.test_docx import BY_ANN, cell, field, table
from tests.operations.test_editing_word import BOLD, members

LIMITS = Limits("", 1 << 26, 60, "")
W = f"{{{WORD}}}"


def random_body(chance):
    words = (f"w{number} " for number in range(1000))

    def piece():
        text = next(words) + next(words)
        return chance.choice(
            [
                run(text),
                run(text[:2]) + run(text[2:], BOLD),
                f'<w:hyperlink w:anchor="a">{run(text)}</w:hyperlink>',
                f"<w:sdt><w:sdtContent>{run(text)}</w:sdtContent></w:sdt>",
                f'<w:ins w:id="{text.split()[0][1:]}" {BY_ANN}>{run(text)}</w:ins>',
                f'<w:del w:id="{text.split()[0][1:]}" {BY_ANN}><w:r><w:delText>no</w:delText></w:r></w:del>{run(text)}',
                field(chance.choice(["HYPERLINK x", "REF a"]), text),
                f"<w:r><w:t>{text}</w:t><w:{chance.choice(['tab', 'br'])}/><w:t>{next(words)}</w:t></w:r>",
            ]
        )

    blocks = [paragraph("".join(piece() for _ in range(chance.randint(0, 3)))) for _ in range(5)]
    blocks.insert(chance.randrange(5), table(*(cell(next(words)) + cell(next(words)) for _ in range(2))))
    return "".join(blocks)


def rejected(data):
    """Each character with its formatting and its parents, and each paragraph's end, without Ada's changes."""

    def is_hers(node):
        return node is not None and node.get(f"{W}author") == "Ada"

    found = []
    for node in etree.fromstring(members(data)["word/main.xml"]).iter(f"{W}p"):
        if any(is_hers(row.find(f"{W}trPr/{W}ins")) for row in node.iterancestors(f"{W}tr")):
            continue
        for leaf in node.iterfind(f".//{W}r/*"):
            if leaf.tag != f"{W}rPr" and not any(map(is_hers, leaf.iterancestors(f"{W}ins"))):
                around = [each.tag for each in leaf.iterancestors() if not is_hers(each)]
                is_bold = leaf.getparent().find(f"{W}rPr/{W}b") is not None
                found += [(char, is_bold, around) for char in leaf.text or [leaf.tag]]
        if not is_hers(node.find(f"{W}pPr/{W}rPr/{W}ins")):
            found.append("¶")
    return found


def edited(data, **arguments):
    options = {"path": "a.docx", "replace_all": False, "author": "Ada", "most_diff_chars": 100}
    return edit_document(data, limits=list(LIMITS), **options, **arguments).data or data


def shape(text):
    """The lines that have words. A paragraph break within a cell reads as a space."""
    text = re.sub(r"(?m)^\[Comment.*\n", "", text)
    text = re.sub(r"(?m)^\|[^\n]*(?<!\|)\n(?:[^\n]*(?<!\|)\n)*", lambda row: row[0].replace("\n", " "), text)
    return [line.replace("|", " | ").split() for line in text.split("\n") if line.strip()]


def test_random_edits_read_as_asked_and_can_be_rejected():
    seeds = range(40)
    made = 0
    for seed in seeds:
        chance = random.Random(seed)
        original = data = docx(random_body(chance))
        is_tracked = seed % 3 > 0
        for step in range(3):
            text = View(data, LIMITS).text
            start = chance.randrange(len(text))
            old = text[start : start + chance.choice([4, 8, 15, 40])]
            cut = chance.randrange(len(old) + 1)
            added = chance.choice(["", f"n{step}", f" n{step} ", "\n", f"\nn{step} and more\n"])
            new = old[:cut] + added + old[cut + chance.choice([0, 0, 3, 12, 40]) :]
            comment = chance.choice([None, None, "Why?"])
            try:
                data = edited(data, old_text=old, new_text=new, track_changes=is_tracked, comment=comment)
            except CarrelError:
                continue
            made += 1
            assert shape(View(data, LIMITS).text) == shape(text.replace(old, new)), (seed, old, new)
        if is_tracked:
            kept = [each for each in rejected(data) if each[0] != f"{W}commentReference"]
            assert kept == rejected(original), seed
    assert made > len(seeds)
