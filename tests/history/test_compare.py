"""`compare_files`, and `file_history` with `since`."""

import random
import re
import textwrap

import pytest

from carrel.errors import CarrelError
from carrel.tools.compare_tool import COMPARE_FILES
from carrel.workspaces.access import owners_workspace
from tests.documents.samples import docx, paragraph, pdf, run

_WORDS = (
    "tenant landlord shall repair premises notice within written consent keep insure pay any all the of rent"
)


def prose(seed, count=40):
    return " ".join(random.Random(seed).choices(_WORDS.split(), k=count)).capitalize() + "."


def numbered(clauses):
    return "".join(f"{number}. {clause}\n" for number, clause in enumerate(clauses, 1))


@pytest.fixture
def call(agent, store):
    workspace = owners_workspace(store, agent.session["workspace_id"])
    return lambda **arguments: COMPARE_FILES.call(workspace, arguments)


@pytest.fixture
def compare(agent, call):
    def compare(old, new, suffix="txt", **arguments):
        for name, content in (("old", old), ("new", new)):
            (agent.root / f"{name}.{suffix}").write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        return call(path=f"old.{suffix}", other=f"new.{suffix}", **arguments)

    return compare


def test_four_changes_in_a_long_contract_take_a_few_hundred_characters(compare):
    old = [prose(number) for number in range(200)]
    old[20] += " The deposit is 1,400.00 in all."
    old[90] += " That is subject to clause 150 below."
    new = [*old[:10], "No pets are allowed.", *old[10:]]
    new[21] = new[21].replace("1,400.00", "1,900.00")
    new[91] = new[91].replace("150", "151")
    new[120] = new[120].replace(" ", " not ", 1)

    diff = compare(numbered(old), numbered(new))["diff"]

    assert re.findall(r"\[-.*?-\]|\{\+.*?\+\}", diff) == [
        *("[-21-]", "{+22+}", "[-1,400.00-]", "{+1,900.00+}"),
        *("[-91-]", "{+92+}", "[-150-]", "{+151+}"),
        *("[-120-]", "{+121+}", "{+not +}"),
    ]
    assert diff.startswith("Added line 11: 11. No pets are allowed.\n")
    assert diff.endswith("Renumbered from line 12: 11. to 200. → 12. to 201. (187 paragraphs)\n")
    assert len(diff) < 600


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1.50 Per unit", "1.75 Per unit"),
        ("30 Days is the term", "31 Days is the term"),
        ("2019. A good year", "2020. A good year"),
        ("1 month of notice", "2 month of notice"),
        ("12.3 Applies here", "12.4 Applies here"),
        ("See clause 1. It applies", "See clause 2. It applies"),
    ],
)
def test_an_amount_or_a_reference_is_never_taken_for_a_renumbering(compare, old, new):
    diff = compare(f"1. Terms\n{old}\n", f"1. Terms\n{new}\n")["diff"]
    assert diff.startswith("Changed line 2: ")
    assert "Renumbered" not in diff


def test_a_moved_paragraph_is_named_once_and_its_changed_words_are_shown(compare):
    old = [prose(number) for number in range(12)]
    diff = compare("\n".join(old), "\n".join([*old[2:], *old[:2]]))["diff"]
    assert re.fullmatch(r"Moved old lines 1-2 to lines 11-12: [\w ]{40,60} …\n", diff)

    diff = compare("\n".join(old), "\n".join([*old[1:], old[0] + " Or else."]))["diff"]
    assert re.fullmatch(r"Moved old line 1 to line 12: .*\{\+ Or else\.\+\}\n", diff)


def test_pdfs_that_wrap_and_break_their_pages_differently_differ_only_in_their_words(compare):
    def printed(text, width, length):
        lines = textwrap.wrap(text, width)
        pages = [lines[start : start + length] for start in range(0, len(lines), length)]
        return pdf(
            *("\n".join(["Lease", *page, f"Page {at} of {len(pages)}"]) for at, page in enumerate(pages, 1))
        )

    text = " ".join(map(prose, range(30))) + " The rent is 900 a month."
    same = compare(printed(text, 80, 40), printed(text, 60, 30), "pdf")
    assert (same["diff"], same["identical"]) == ("", False)
    assert same["detail"].startswith("The words are the same.")

    diff = compare(printed(text, 80, 40), printed(text.replace("900", "950"), 60, 30), "pdf")["diff"]
    assert re.fullmatch(r"Changed lines? [\d-]+, page 5: The rent is \[-900-\]\{\+950\+\} a month\.\n", diff)


def test_a_text_that_was_wrapped_anew_shows_only_its_changed_word(compare):
    text = prose(1, 80) + " It ends in May."
    diff = compare(textwrap.fill(text, 70), textwrap.fill(text.replace("May", "June"), 45))["diff"]
    assert re.findall(r"\[-.*?-\]|\{\+.*?\+\}", diff) == ["[-May-]", "{+June+}"]


def test_no_differences_is_said_only_of_the_same_bytes(compare):
    assert compare("a\n", "a\n")["detail"].startswith("No differences")
    assert "line ends" in compare("a\r\nb\r\n", "a\nb\n")["detail"]
    assert compare("if a:\n  b\n", "if a:\n    b\n")["diff"] == "Changed line 2: [-  -]{+    +}b\n"
    bold = compare(docx(paragraph(run("Rent"))), docx(paragraph(run("Rent", "<w:b/>"))), "docx")
    assert "formatting" in bold["detail"]

    scanned = compare(pdf("Terms", None), pdf("Terms", None, None), "pdf")
    assert "what was not read" in scanned["detail"]
    assert [file["path"] for file in scanned["unread"]] == ["old.pdf", "new.pdf"]
    assert "pages 2-3" in COMPARE_FILES.render(scanned)


def test_a_tracked_change_is_told_once_and_apart_from_an_untracked_one(compare):
    inserted = f'<w:ins w:id="1" w:author="Ann">{run(" or cats")}</w:ins>'
    old = docx(paragraph(run("No dogs")) + paragraph(run("Pay in 30 days")))
    new = docx(paragraph(run("No dogs") + inserted) + paragraph(run("Pay in 3 days")))
    assert compare(old, new, "docx")["diff"].splitlines() == [
        "Changed line 1 (has tracked changes): No dogs{+ or cats+}",
        "Changed line 2: Pay in [-30-]{+3+} days",
    ]


def test_every_changed_word_is_shown_whatever_the_edits(compare):
    for seed in range(40):
        chance = random.Random(seed)
        old = [f"{prose(seed * 100 + number, chance.randint(1, 30))} old{number}" for number in range(15)]
        new = list(old)
        for step in range(chance.randint(1, 6)):
            place = chance.randrange(len(new))
            line = new.pop(place)
            edited = [[], [line, f"new{step}"], [f"new{step} {line}"], line.split(" ", 1)]
            place = chance.choice([place, chance.randrange(len(new))])
            new[place:place] = chance.choice(edited)
        diff = compare(numbered(old), numbered(new))["diff"]
        for word in set(" ".join(old).split()) ^ set(" ".join(new).split()):
            assert word.rstrip(".") in diff, (seed, word)


@pytest.mark.settings(max_result_chars=500)
def test_pages_add_up_to_the_whole_and_a_stale_cursor_is_refused(compare):
    old = "".join(f"{number},gate\n" for number in range(60))
    new = old.replace("gate", "gale") + "x" * 1200 + "\n"
    pages = [compare(old, new)]
    while pages[-1]["truncated"]:
        pages.append(compare(old, new, cursor=pages[-1]["next_cursor"]))
    whole = [f"Changed line {number + 1}: {number},[-gate-]{{+gale+}}\n" for number in range(60)]
    assert "".join(page["diff"] for page in pages) == "".join(whole) + f"Added line 61: {'x' * 1200}\n"
    assert max(len(page["diff"]) for page in pages) <= 500
    with pytest.raises(CarrelError, match="version_conflict"):
        compare(old, new + "more", cursor=pages[0]["next_cursor"])


def test_a_version_is_compared_with_the_file_as_it_is_now(agent, call):
    version = agent.write("a.txt", "Due in 30 days.\n")["version"]
    agent.write("a.txt", "Due in 45 days.\n")
    agent.call("move_file", source="a.txt", destination="b.txt")
    assert call(path="b.txt", version=version)["diff"] == "Changed line 1: Due in [-30-]{+45+} days.\n"


def test_what_cannot_be_compared_is_refused(compare, call):
    with pytest.raises(CarrelError, match="binary_file"):
        compare(b"\0\1\2", b"\0\1\3", "bin")
    with pytest.raises(CarrelError, match="too_large"):
        compare("a\n", "a\n" * 250_001)
    for arguments in ({}, {"other": "new.txt", "version": "1"}):
        with pytest.raises(CarrelError, match="invalid_argument"):
            call(path="old.txt", **arguments)


def test_history_since_a_change_leaves_out_all_of_that_call_and_names_the_session(owner):
    case = owner.case()
    drafter = owner.session(case_id=case["id"], name="Drafting")
    checker = owner.session(case_id=case["id"], name="Secret checks")
    writes = [{"action": "write", "path": name, "content": "1"} for name in ("a.txt", "b.txt")]
    since = drafter.call("change_files", changes=writes)["change_id"]
    checker.write("b.txt", "2")

    for path in (None, "b.txt"):
        (change,) = drafter.call("file_history", path=path, since=since)["changes"]
        assert (change["path"], change["session_name"]) == ("b.txt", "Secret checks")
    assert drafter.call("file_history", since=change["id"])["changes"] == []
    assert owner.ok("GET", f"{drafter.workspace}/history", params={"since": since})["total"] == 1
    text = drafter.post("file_history", headers={"Accept": "text/plain"}, since=since).text
    assert "write b.txt by owner in session 'Secret checks'," in text
    assert "Secret" not in drafter.with_token(read=["b.txt"], write=[]).post("file_history").text
