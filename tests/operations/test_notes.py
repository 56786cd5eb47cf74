"""A note gets its header however it is written."""

import random

import pytest

from carrel.files import notes


def descriptions(agent):
    return {
        entry["path"]: entry.get("description") for entry in agent.call("list_files", path="Notes")["entries"]
    }


def test_the_description_is_the_first_that_there_is(agent):
    steps = [
        ({"content": "_Description: own_\n\nbody", "description": "given"}, "_Description: given_\n\nbody"),
        ({"content": "_Description: own_\nbody"}, "_Description: own_\n\nbody"),
        ({"content": "# Heading\n"}, "_Description: own_\n\n# Heading\n"),
        ({"content": "\n_Description: a_\n\n_Description: b_\n\nbody"}, "_Description: a_\n\nbody"),
        ({"content": "\ufeff_Description: bom_\r\n\r\nbody"}, "_Description: bom_\r\n\r\nbody"),
    ]
    for arguments, stored in steps:
        agent.call("write_file", path="Notes/a.md", **arguments)
        assert agent.read("Notes/a.md") == stored
    agent.write("Notes/heading.md", "---\ntags: x\n---\n\n## The heading ##\n")
    agent.write("Notes/empty one.md", "")
    assert descriptions(agent) == {
        "Notes/a.md": "bom",
        "Notes/empty one.md": "empty one",
        "Notes/heading.md": "The heading",
    }


def test_only_markdown_under_notes_gets_a_header(agent):
    for path in ("a.md", "Notes/a.txt", "drafts/Notes/a.md"):
        agent.write(path, "plain")
        assert agent.read(path) == "plain"


def test_an_awkward_description_is_one_line_that_parses_back(agent):
    agent.write("Notes/a.md", "body", description="_snake_case_ and *stars*\r\nover\u2028lines_")
    assert agent.read("Notes/a.md") == "_Description: _snake_case_ and *stars* over lines__\n\nbody"
    assert descriptions(agent) == {"Notes/a.md": "_snake_case_ and *stars* over lines_"}


def test_appends_and_edits_leave_exactly_one_header(agent):
    agent.write("Notes/a.md", "one\n", description="first", mode="append")
    agent.write("Notes/a.md", "_Description: second_\n\ntwo\n", mode="append")
    assert agent.read("Notes/a.md") == "_Description: second_\n\none\ntwo\n"
    agent.call("edit_file", path="Notes/a.md", old_text="_Description: second_\n\none", new_text="1")
    assert agent.read("Notes/a.md") == "_Description: second_\n\n1\ntwo\n"
    agent.call("edit_file", path="Notes/a.md", old_text="1\n", new_text="_Description: third_\n\n1\n")
    assert agent.read("Notes/a.md").count("_Description:") == 1


def test_a_header_behind_a_bom_is_not_doubled(agent):
    (agent.root / "Notes/a.md").write_bytes(b"\xef\xbb\xbf_Description: kept_\r\n\r\none\r\n")
    agent.call("edit_file", path="Notes/a.md", old_text="one", new_text="two")
    assert (agent.root / "Notes/a.md").read_bytes() == b"\xef\xbb\xbf_Description: kept_\r\n\r\ntwo\r\n"
    agent.write("Notes/a.md", "three")
    assert agent.read("Notes/a.md") == "_Description: kept_\n\nthree"


def test_a_migrated_notes_own_header_stays_in_its_body(agent):
    (agent.root / "Notes/a.md").write_text("_Description: row_\n\n_Description: own_\n\none")
    agent.call("edit_file", path="Notes/a.md", old_text="one", new_text="two")
    assert agent.read("Notes/a.md") == "_Description: row_\n\n_Description: own_\n\ntwo"


def test_a_file_that_is_moved_or_copied_into_notes_becomes_a_note(agent):
    agent.write("drafts/a.md", "# Plan\n")
    agent.call("copy_file", source="drafts/a.md", destination="Notes/copy.md")
    agent.call("move_file", source="drafts", destination="Notes/drafts")
    assert agent.read("Notes/copy.md") == agent.read("Notes/drafts/a.md") == "_Description: Plan_\n\n# Plan\n"


def test_a_raw_put_keeps_its_bytes_and_the_listing_derives_a_description(agent):
    agent.raw("PUT", "Notes/a.md", content=b"# Raw\n")
    assert (agent.read("Notes/a.md"), descriptions(agent)) == ("# Raw\n", {"Notes/a.md": "Raw"})


def test_any_text_gets_one_header_and_then_stays_as_it_is():
    chance = random.Random(3)
    pieces = [
        "_Description:",
        "_",
        " ",
        "\n",
        "\r\n",
        "\r",
        "word",
        "#",
        "---",
        "\0",
        "\x85",
        "\t",
        "_Description: x_\n",
    ]
    for _ in range(5000):
        text = "".join(chance.choices(pieces, k=chance.randint(0, 9)))
        note = notes.with_header(text, "Notes/a.md")
        assert notes.leading_headers(note)[0] == [notes.describe(note, "Notes/a.md")], repr(text)
        assert note.splitlines()[1] == ""
        assert notes.with_header(note, "Notes/a.md") == note, repr(text)


@pytest.mark.parametrize(
    ("fields", "description"),
    [
        ("title: Title\nsummary: Summary\ndescription: Description", "Description"),
        ("title: Title\ndescription:\nSummary: Summary # a comment", "Summary"),
        ("title: Re: rent, in C#", "Re: rent, in C#"),
        ('title: "The \\"plan\\" #2"', 'The "plan" #2'),
        ("title: 'Tenant''s reply'", "Tenant's reply"),
        ("description: >-\n  Two\n\n  lines\ntags: [a]", "Two lines"),
        ("description: null\nauthor:\n  title: Dr", "Heading"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_front_matter_describes_a_note(fields, description, line_end):
    text = f"---\n{fields}\n---\n# Heading\nBody\n".replace("\n", line_end)
    assert notes.describe(text, "Notes/a.md") == description
    assert notes.with_header(text, "Notes/a.md") == f"_Description: {description}_{line_end * 2}{text}"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit_file", {"old_text": "one", "new_text": "one!"}),
        ("write_file", {"content": "!", "mode": "append"}),
    ],
)
def test_a_reply_says_when_a_header_was_added(agent, tool, arguments):
    (agent.root / "Notes/a.md").write_text("---\ntitle: The lease\n---\none")
    said = agent.post(tool, headers={"Accept": "text/plain"}, path="Notes/a.md", **arguments).text
    assert "A header was added as lines 1-2. Listings describe it as: The lease" in said
    assert agent.read("Notes/a.md") == "_Description: The lease_\n\n---\ntitle: The lease\n---\none!"
    assert "header_added" not in agent.call(tool, path="Notes/a.md", **arguments)


def test_a_header_that_ends_in_a_bare_cr_is_a_header(agent):
    note = agent.root / "Notes/a.md"
    note.write_bytes(b"_Description: Old Mac_\r\rone\r")
    assert descriptions(agent) == {"Notes/a.md": "Old Mac"}
    agent.call("edit_file", path="Notes/a.md", old_text="one", new_text="1\n2")
    agent.write("Notes/a.md", "3\n", mode="append", description="New")
    assert note.read_bytes() == b"_Description: New_\r\r1\r2\r3\r"
    agent.write("Notes/a.md", "whole\n")
    assert note.read_bytes() == b"_Description: New_\n\nwhole\n"


def test_a_move_or_copy_says_when_it_adds_a_header(agent):
    agent.write("a.md", "Text")
    assert agent.call("copy_file", source="a.md", destination="Notes/b.md")["header_added"] is True
    assert agent.call("move_file", source="a.md", destination="Notes/a.md")["header_added"] is True
    assert "header_added" not in agent.call("move_file", source="Notes/a.md", destination="Notes/c.md")
