"""Reading ZIP archives, and the limits on files within files."""

import struct
import zipfile

import pytest

from carrel.documents.limits import MOST_LEVELS, MOST_PARTS
from carrel.files.read_lines import read_file
from tests.documents.makers import archive, mail
from tests.documents.samples import docx, pdf, run
from tests.support.files import matches, whole_text


def patched(data, offset, layout, value):
    """With a field changed in the directory's entry for the first member."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.index(b"PK\1\2") + offset, value)
    return bytes(changed)


def test_the_files_in_a_zip_are_read_without_the_litter(jail, put):
    members = {
        "a/": "",
        "a/lease.docx": docx(f"<w:p>{run('Clause one')}</w:p>"),
        "__MACOSX/a/._lease.docx": b"\0\5",
        "a/.DS_Store": b"\0\0",
        "a/notes.md": "<div>\n\nAs typed",
        "offer": mail("Kündigung", cte="base64").as_bytes(),
        "filing.pdf": pdf("one", "two"),
    }
    put("a.zip", archive(members, zipfile.ZIP_STORED))
    result = read_file(jail, "a.zip")
    assert result["content"].startswith(
        "[File: a/lease.docx]\nClause one\n[File: a/notes.md]\n<div>\n\nAs typed\n"
    )
    assert result["content"].endswith("Kündigung\n[File: filing.pdf]\n[Page 1]\none\n[Page 2]\ntwo\n")
    assert not result.get("unread")
    assert len(matches(jail, "Clause one|Kündigung")) == 2


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("Kündigung.txt", "utf-8"),
        ("Größe, résiliation.txt", "cp850"),
        ("Договор аренды.txt", "cp866"),
        ("契約書の写し.txt", "cp932"),
    ],
)
def test_a_name_that_does_not_say_its_encoding_is_read(jail, put, name, codec):
    raw = name.encode(codec)
    put("a.zip", archive({"x" * len(raw): "words"}).replace(b"x" * len(raw), raw))
    assert whole_text(jail, "a.zip") == f"[File: {name}]\nwords\n"


@pytest.mark.parametrize(
    ("field", "reason"),
    [
        ((8, "<H", 1), "encrypted"),
        ((10, "<H", 9), "does not read"),
        ((16, "<I", 0), "damaged"),
        ((24, "<I", 3 << 30), "too large"),
        ((24, "<I", 5), "damaged"),
    ],
    ids=["password", "rare method", "checksum", "bomb", "bomb that lies"],
)
def test_a_member_that_cannot_be_read_is_named_and_the_rest_is_read(jail, put, field, reason):
    put("a.zip", patched(archive({"first.txt": "a" * 9999, "second.txt": "kept"}), *field))
    result = read_file(jail, "a.zip")
    assert result["content"].endswith("kept\n")
    assert "first.txt" in result["unread"]
    assert reason in result["unread"]


@pytest.mark.parametrize("levels", [MOST_LEVELS, MOST_LEVELS + 1])
def test_archives_within_archives_end_at_a_stated_depth(jail, put, levels):
    data = archive({"a.txt": "needle"})
    for _ in range(levels - 1):
        data = archive({"inner.zip": data})
    put("a.zip", data)
    result = read_file(jail, "a.zip")
    assert ("needle" in result["content"]) == (levels == MOST_LEVELS)
    assert (f"{MOST_LEVELS} levels" in (result.get("unread") or "")) == (levels > MOST_LEVELS)


def test_the_files_past_the_limit_are_one_line(jail, put):
    put("a.zip", archive({f"{number}.txt": "a" for number in range(MOST_PARTS + 50)}))
    result = read_file(jail, "a.zip", offset=-1)
    assert result["total_lines"] == 2 * MOST_PARTS + 1
    assert f"past the first {MOST_PARTS}" in result["unread"]
