"""`edit_file`, and which files may be changed as text."""

import random

import pytest

from carrel.documents import FORMATS
from carrel.text.byte_splices import Replacement, splice
from carrel.text.encodings import detect

BINARY_SUFFIXES = [
    suffix for each in FORMATS.values() if each.bytes_are == "binary" for suffix in each.suffixes
]
FRENCH = "Le garçon a reçu le dossier très tôt.\n"
JAPANESE = "これは日本語の契約書です。賃料は毎月末日までに支払うものとします。\n"
# Windows-31J has these twice, in NEC's rows and in IBM's. Encoding gives only one of each pair.
TWICE_CODED = [b"\x87\x90", b"\x81\xe0", b"\xed\x40", b"\xfa\x5c", b"\xee\xf9", b"\xfa\x54"]


def told(agent, tool, **arguments):
    return agent.post(tool, headers={"Accept": "text/plain"}, **arguments).text


def edit(agent, path, old_text, new_text, **options):
    return agent.call("edit_file", path=path, old_text=old_text, new_text=new_text, **options)


def test_text_is_refused_under_the_name_of_a_binary_format_that_is_not_made_from_text(agent):
    assert {".docx", ".pdf", ".png"} <= set(BINARY_SUFFIXES)
    for suffix in {*BINARY_SUFFIXES, ".PPTX"} - {".msg", ".docx", ".pdf", ".xlsx"}:  # `commit.msg` is text
        problem = agent.refused("write_file", path=f"new/lease{suffix}", content="Rent")
        assert (problem["code"], "Markdown" in problem["hint"]) == ("binary_file", True)


@pytest.mark.parametrize("name", ["commit.msg", "COMMIT.MSG", "Commit.Msg"])
def test_a_new_msg_file_may_be_text_in_any_letter_case(agent, name):
    agent.write(name, "Mend the lease")
    assert agent.read(name) == "Mend the lease"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("lease.docx", b"PK\x03\x04\0\0Rent"),
        ("a.pdf", b"%PDF-1.4\nRent"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0Rent"),
    ],
)
def test_a_document_is_not_changed_as_text(agent, name, data):
    assert agent.raw("PUT", name, content=data).status_code == 201
    for tool, arguments in [
        ("write_file", {"content": "x"}),
        ("write_file", {"content": "x", "mode": "append"}),
        ("write_file", {"content": "x", "mode": "append", "encoding": "latin-1"}),
        ("edit_file", {"old_text": "Rent", "new_text": "x"}),
        ("edit_file", {"old_text": "Rent", "new_text": "x", "encoding": "latin-1"}),
    ]:
        problem = agent.refused(tool, path=name, **arguments)
        assert problem["code"] == "binary_file"
        assert "Markdown" in problem["hint"] or problem["cause"] == "damaged"


def test_text_under_a_documents_name_stays_editable_but_an_empty_file_is_not_text(agent):
    (agent.root / "a.docx").write_text("one\n")
    edit(agent, "a.docx", "one", "two")
    agent.write("a.docx", "three\n", mode="append")
    assert agent.read("a.docx") == "two\nthree\n"
    (agent.root / "a.odt").write_text("one\n")
    agent.write("a.odt", "four")
    (agent.root / "b.odt").touch()
    for mode in ("overwrite", "append"):
        assert agent.refused("write_file", path="b.odt", content="x", mode=mode)["code"] == "binary_file"


@pytest.mark.parametrize(
    ("in_file", "typed", "named"),
    [
        (
            "the tenant\u2019s deposit",
            "tenant's deposit",
            "\u2019 (U+2019 right single quotation mark) where `old_text` has '",
        ),
        ('the "Premises"', "the \u201cPremises\u201d", '" where `old_text` has \u201d (U+201D'),
        ("pages 3\u20135", "pages 3-5", "U+2013 en dash"),
        ("section\u00a012", "section 12", "U+00A0 no-break space where `old_text` has a space"),
        ("\treturn x", "    return x", "a tab where `old_text` has 4 spaces"),
        (
            "cafe\u0301 au lait",
            "caf\u00e9 au",
            "e + U+0301 combining acute accent where `old_text` has \u00e9",
        ),
        ("in\u200bvisible", "invisible", "U+200B zero width space where `old_text` has nothing"),
        ("one  \ntwo", "one\ntwo", "2 spaces where `old_text` has nothing"),
        ("one  \n\n  two", "one\n", "2 spaces where `old_text` has nothing."),
        ("one", "one ", "nothing where `old_text` has a space"),
        ("force\nmajeure", "force majeure", "a line end where `old_text` has a space"),
        ("the o\ufb03ce", "the office", "U+FB03"),
    ],
)
def test_a_failed_edit_names_the_characters_that_differ(agent, in_file, typed, named):
    agent.write("a.txt", f"First.\nSecond.\n{in_file}\nLast.\n")
    hint = agent.refused("edit_file", path="a.txt", old_text=typed, new_text="x")["hint"]
    assert ("line 3 has" in hint, named in hint) == (True, True), hint
    assert edit(agent, "a.txt", hint.partition(":\n")[2], "x")["replacements"] == 1


def test_a_file_of_bare_crs_has_lines_and_keeps_them(agent):
    file = agent.root / "a.csv"
    file.write_bytes(b"name,fee\rAda,1\rBob,2\rCy,2\r")
    assert "lines 3, 4" in agent.refused("edit_file", path="a.csv", old_text=",2", new_text="")["detail"]
    assert (
        "line 3:\nBob,2" in agent.refused("edit_file", path="a.csv", old_text="Bob,22", new_text="")["hint"]
    )
    result = edit(agent, "a.csv", "1\nBob", "1\nAl,5\nBob")
    assert result["diff"].endswith("@@ -1,4 +1,5 @@\n name,fee\n Ada,1\n+Al,5\n Bob,2\n Cy,2\n")
    edit(agent, "a.csv", "Bob,2\rCy", "Bo,2\r\nCy")
    edit(agent, "a.csv", "Cy,2", "Cy,2\nDi,3")
    agent.write("a.csv", "Ed,4\nFay,5\r\n", mode="append")
    assert file.read_bytes() == b"name,fee\rAda,1\rAl,5\rBo,2\rCy,2\rDi,3\rEd,4\rFay,5\r"


def test_a_stray_cr_among_line_feeds_ends_no_line(agent):
    (agent.root / "a.log").write_bytes(b"1%\r2%\r3%\na\nb\nc\n")
    assert edit(agent, "a.log", "1%\r2%\r3%\na", "done\nA")["lines"] == [1]
    assert (agent.root / "a.log").read_bytes() == b"done\nA\nb\nc\n"


def test_an_undo_in_a_file_of_bare_crs_keeps_later_edits(agent):
    (agent.root / "a.csv").write_bytes(b"a\rb\rc\rd\r")
    edit(agent, "a.csv", "a", "A")
    change = agent.call("file_history", path="a.csv")["changes"][0]["id"]
    edit(agent, "a.csv", "d", "D")
    agent.call("restore_file", path="a.csv", change_id=change)
    assert (agent.root / "a.csv").read_bytes() == b"a\rb\rc\rD\r"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("a,é\r\nb,2\r\n", "utf-16-le"), ("a,é\r\nb,2\r\n", "utf-16-be"), ("a\0é\r\nb,2\r\n", "utf-8")],
)
def test_encoding_opens_a_text_that_looks_binary(agent, text, encoding):
    (agent.root / "a.csv").write_bytes(text.encode(encoding))
    assert "`encoding`" in agent.refused("edit_file", path="a.csv", old_text="b", new_text="ü")["hint"]
    edit(agent, "a.csv", "b", "ü", encoding=encoding)
    agent.write("a.csv", "ç\n", mode="append", encoding=encoding)
    assert (agent.root / "a.csv").read_bytes() == (text.replace("b", "ü") + "ç\r\n").encode(encoding)


@pytest.mark.parametrize("path", ["a.txt", "Notes/a.md"])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit_file", {"old_text": "tôt.\n", "new_text": "tôt.\nè\n"}),
        ("write_file", {"content": "è\n", "mode": "append"}),
    ],
)
def test_a_change_under_a_guess_says_so_and_can_be_corrected(agent, path, tool, arguments):
    before = f"_Description: x_\n\n{FRENCH}".encode("cp1252")
    (agent.root / path).write_bytes(before)
    result = agent.call(tool, path=path, **arguments)
    assert (result["encoding"], result["encoding_guessed"]) == ("windows-1252", True)
    agent.call("restore_file", path=path)
    assert "windows-1252, which is a guess" in told(agent, tool, path=path, **arguments)
    agent.call("restore_file", path=path)
    arguments = {name: value.replace("è", "č") for name, value in arguments.items()}
    assert "`encoding`" in agent.refused(tool, path=path, **arguments)["hint"]
    assert "encoding_guessed" not in agent.call(tool, path=path, encoding="cp1250", **arguments)
    assert (agent.root / path).read_bytes() == before + b"\xe8\n"


def test_a_batch_tells_of_a_guess_and_a_header_too_and_takes_the_correction(agent):
    (agent.root / "Notes/a.md").write_bytes(FRENCH.encode("cp1252"))
    change = {
        "action": "edit",
        "path": "Notes/a.md",
        "old_text": "tôt",
        "new_text": "tôt",
        "replace_all": True,
    }
    said = told(agent, "change_files", changes=[change])
    assert ("is a guess" in said, "header was added" in said) == (True, True), said
    assert (
        told(agent, "change_files", changes=[{**change, "encoding": "cp1252", "new_text": "tard"}]).count(
            "Edited"
        )
        == 1
    )


def test_an_encoding_that_was_named_for_one_append_does_not_hold_for_the_next(agent):
    (agent.root / "a.log").write_bytes(b"line\n" * 60_000)
    agent.write("a.log", "one\n", mode="append", encoding="cp1252")
    agent.write("a.log", "é\n", mode="append")
    assert (agent.root / "a.log").read_bytes().endswith("one\né\n".encode())


def test_an_encoding_that_cannot_be_meant_is_refused(agent):
    (agent.root / "a.txt").write_bytes("one".encode("utf-16"))
    for tool, arguments in [
        ("edit_file", {"old_text": "one", "new_text": "x", "encoding": "no-such"}),
        ("write_file", {"content": "x", "mode": "append", "encoding": "utf-8"}),
        ("write_file", {"content": "x", "encoding": "cp1252"}),
    ]:
        assert agent.refused(tool, path="a.txt", **arguments)["argument"] == "encoding"
    assert agent.write("a.txt", "é", encoding="UTF8")["size"] == 2


@pytest.mark.parametrize("path", ["a.txt", "Notes/a.md"])
def test_a_file_that_does_not_encode_back_keeps_its_other_bytes(agent, path):
    line = JAPANESE.encode("cp932") + b"".join(TWICE_CODED)
    before = b"_Description: \x81\x40" + line.replace(b"\n", b"") + b"_\n\n" + b"old".join([line] * 3)
    (agent.root / path).write_bytes(before)
    assert edit(agent, path, "old", "新", replace_all=True)["encoding_guessed"]
    agent.write(path, "終", mode="append")
    assert (agent.root / path).read_bytes() == before.replace(b"old", b"\x90\x56") + b"\x8f\x49"


@pytest.mark.parametrize(
    ("encoding", "codes"),
    [
        ("cp932", [*TWICE_CODED, b"\x95\x5c", b"\x83\x41", b"\x81 "]),
        ("cp950", [b"\xa2\xcc", b"\xa4\x51", b"\xa2\xa4", b"\xf9\xf9"]),
        ("big5hkscs", [b"\x88\x62", b"\xa2\xcc", b"\xa4\x51", b"\xa1\xfe"]),
        ("euc_jp", [b"\x8f\xa2\xb7", b"~", b"\xa4\xa2", b"\xff"]),
        ("shift_jis_2004", [b"\x82\xf5", b"\x82\xa9", b"\x81\x5f"]),
        ("gb18030", [b"\x81\x30\x81\x30", b"\xd6\xd0", b"\xff"]),
        ("cp1252", [b"\x81", b"\x9d", b"\xa7", b"\xa0"]),
        ("cp1006", [b"\xb1", b"\xb2"]),
        ("utf-8", [b"\xc3\xa9", b"\xe8\xa8 ", b"\xff"]),
    ],
)
def test_a_splice_changes_no_other_byte(encoding, codes):
    chance = random.Random(encoding)
    for _ in range(150):
        parts = [b"".join(chance.choices([*codes, b"a", b"\r\n"], k=chance.randrange(9))) for _ in range(7)]
        data, found = b"".join(parts), detect(b"", "", named=encoding)
        ends = [len(found.decode(b"".join(parts[:count]))) for count in range(8)]
        replacements = [Replacement(ends[at], ends[at + 1], "new") for at in (1, 3, 5)]
        assert splice(data, found.decode(data), found, replacements) == b"new".join(parts[::2])


def test_many_equal_replacements_show_the_first_and_name_the_other_lines(agent):
    agent.write("a.txt", "".join(f"Acme {number}\n" + "other\n" * 9 for number in range(78)) + "Acme\n" * 3)
    said = told(agent, "edit_file", path="a.txt", old_text="Acme", new_text="Apex", replace_all=True)
    others = ", ".join(map(str, range(11, 781, 10)))
    assert said.splitlines()[1:] == [
        "@@ -1 +1 @@",
        "-Acme 0",
        "+Apex 0",
        f"[The same at lines {others}, 781-783.]",
    ]


def test_the_lines_of_an_edit_are_those_of_the_new_text(agent):
    (agent.root / "Notes/a.md").write_text("a\nx x\nb\nx\n")
    result = edit(agent, "Notes/a.md", "x", "new\nrest", replace_all=True)
    lines = agent.read("Notes/a.md").splitlines()
    assert result["lines"] == [number for number, line in enumerate(lines, 1) if "new" in line] == [4, 5, 8]


def test_the_reply_to_an_edit_is_short_however_long_the_lines_or_the_change(agent):
    paragraph = "The tenant shall pay. " * 80
    agent.write(
        "a.txt", f"{paragraph}\n" * 3 + f"{paragraph}Rent is 100. {paragraph}\n" + f"{paragraph}\n" * 3
    )
    said = told(agent, "edit_file", path="a.txt", old_text="100", new_text="200")
    assert ("Rent is 100." in said, "Rent is 200." in said, len(said) < 700) == (True, True, True)
    said = told(agent, "edit_file", path="a.txt", old_text="200", new_text="row\n" * 500)
    assert ("[and 496 more]" in said, len(said) < 900) == (True, True), said


def test_an_empty_optional_argument_is_its_default(agent):
    agent.write("a.txt", "one", mode="", description="", expected_version="", encoding="")
    edit(agent, "a.txt", "one", "", replace_all="", expected_version="", encoding="")
    empty = dict.fromkeys(["path", "pattern", "recursive", "line_counts", "limit", "cursor"], "")
    assert (agent.read("a.txt"), agent.call("list_files", **empty)) == ("", agent.call("list_files"))
