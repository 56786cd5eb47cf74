"""Reading RTF files."""

import pytest

from carrel.files.read_lines import read_file
from tests.documents.makers import png
from tests.support.files import whole_text

ITEM = r"{\listtext\pard\plain %s\tab}\ls1 "


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (r"force {\b maj}\i eure\i0  \'80 \u22865? C:\\v\\b", "force majeure € 契 C:\\v\\b"),
        (r"is \v not \v0 due, 10\super 6\nosupersub  units", "is [Hidden: not] due, 10^6 units"),
        (
            ITEM % "Article IV" + r"Rent\par" + ITEM % r"\'b7" + r"Fee\par" + ITEM % "" + "Tax",
            "Article IV Rent\n- Fee\nTax",
        ),
        (r"{\pntext (a)\tab}{\*\pn\pnlvlbody\pnlcltr{\pntxtb (}{\pntxta )}}Rent", "(a) Rent"),
        (r"\trowd\cellx1\cellx2\intbl" + ITEM % "7." + r"Rent\cell 40\cell\row", "| 7. Rent | 40 |"),
        (r"{\headerf Draft\par}{\footer Page 1 of 2\par}\headery720 Rent", "Rent\n[Header] Draft"),
    ],
)
def test_rich_text_reads_as_it_is_shown(jail, put, body, text):
    put("a.rtf", r"{\rtf1\ansi\ansicpg1252 " + body + "}")
    assert whole_text(jail, "a.rtf") == text + "\n"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (r"{\field{\*\fldinst FORMCHECKBOX}{\fldrslt}}", "check boxes"),
        (r"{\object\objemb{\*\objdata 0105}}", "embedded object"),
        (r"{\pict\pngblip " + png(900, 900).hex() + "}", "picture"),
    ],
    ids=["form", "object", "scan"],
)
def test_what_is_not_read_is_named(jail, put, body, named):
    put("a.rtf", r"{\rtf1\ansi Insured? " + body + "}")
    assert named in read_file(jail, "a.rtf")["unread"]


def test_a_text_that_is_only_named_rtf_is_read(jail, put):
    put("a.rtf", "Rent {due}\n")
    assert whole_text(jail, "a.rtf") == "Rent {due}\n"
