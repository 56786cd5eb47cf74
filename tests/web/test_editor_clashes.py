"""What the editor does when a save clashes with another's change, or would make a guessed encoding permanent."""

import html
import random
import re

import pytest

from carrel.text.clashes import resolve
from tests.web.test_editor import edit, send_again
from tests.web.visitor import field, text_box, words

BASE = "".join(f"line {number}\n" for number in range(12))
ITALIAN = "Il contratto è già firmato.\nSecond line\n"


def with_lines(**lines):
    """`BASE` with some lines replaced: `n3="text"` is line 3."""
    return "".join(lines.get(f"n{number}", f"line {number}") + "\n" for number in range(12))


@pytest.fixture
def clash(me, case):
    case.agent.write("a.txt", BASE)
    theirs = with_lines(n1="their rent", n2="their term", n10="their end")
    return edit(me, case, "a.txt", lambda _: case.agent.write("a.txt", theirs) and with_lines(n1="my rent"))


def test_after_a_clash_the_editor_has_their_other_changes_and_shows_only_the_clash(me, case, clash):
    merged = with_lines(n1="my rent", n2="their term", n10="their end")
    assert text_box(clash) == merged
    assert re.findall(r"[−+] (\w+ rent|their term|their end)", words(clash)) == ["their rent", "my rent"]
    send_again(me, clash, over=field(clash, "over"))
    assert case.agent.read("a.txt") == merged


@pytest.mark.parametrize("is_ticked", [True, False])
def test_a_third_change_during_a_clash_is_kept_too(me, case, clash, is_ticked):
    case.agent.write("a.txt", with_lines(n1="their rent", n2="their new term", n7="third"))
    if not is_ticked:
        clash = send_again(me, clash)
        assert clash.status_code == 409
    send_again(me, clash, over=field(clash, "over"))
    assert case.agent.read("a.txt") == with_lines(n1="my rent", n2="their new term", n7="third")


def test_a_third_change_to_the_clashing_line_is_a_new_clash(me, case, clash):
    case.agent.write("a.txt", with_lines(n1="third rent", n2="their term", n10="third end"))
    again = send_again(me, clash, over=field(clash, "over"))
    assert (again.status_code, "− third rent" in words(again)) == (409, True)
    assert text_box(again) == with_lines(n1="my rent", n2="their term", n10="third end")


def test_only_the_lines_that_both_changed_depend_on_the_side():
    chance = random.Random(0)
    base = [f"{chance.getrandbits(128):x}" for _ in range(8)]

    def text(changes):
        lines = (changes.get(index, line) for index, line in enumerate(base))
        return "".join(f"{line}\n" for line in lines if line)

    def changes_by(name):
        return {index: chance.choice(["", f"{base[index]} {name}"]) for index in chance.sample(range(8), 3)}

    for _ in range(200):
        ours, theirs = changes_by("ours"), changes_by("theirs")
        assert resolve(text({}), text(ours), text(theirs)) == (text(theirs | ours), text(ours | theirs))
    assert resolve("a\n", "a\nb\n", "a\nc\n") == ("a\nb\n", "a\nc\n")
    assert resolve("a\n", "A", "a\nb\n").ours == "A\nb\n"


@pytest.mark.settings(encodings="windows-1251")
def test_a_wrong_guess_is_shown_and_can_be_corrected_before_it_becomes_utf8(me, case):
    (case.root / "a.txt").write_bytes(stored := (ITALIAN + "Sarà qui\n").encode("cp1252"))
    refused = edit(me, case, "a.txt", lambda text: text.replace("qui", "qui 漢"), as_utf8="")
    assert "only a guess. Il contratto и giа firmato." in words(refused)
    assert (case.root / "a.txt").read_bytes() == stored
    address = html.unescape(
        re.search(r'formaction="([^"]*)">[^<]*</button><bdi>Il contratto è già', refused.text)[1]
    )
    sent = {name: field(refused, name) for name in ("version", "encoding")}
    reread = me.does(address, "reread", text=text_box(refused), **sent)
    assert text_box(reread) == ITALIAN + "Sarà qui 漢\n"
    asked = send_again(me, reread)
    send_again(me, asked, as_utf8=field(asked, "as_utf8"))
    assert (case.root / "a.txt").read_text() == ITALIAN + "Sarà qui 漢\n"


def test_a_file_is_not_converted_on_a_guess_alone(me, case):
    version = case.agent.raw("PUT", "a.txt", content=ITALIAN.encode("cp1252")).json()["version"]
    assert me.post(f"{case.url}?path=a.txt", "to-utf8", version=version).status_code == 422
    assert (case.root / "a.txt").read_bytes() == ITALIAN.encode("cp1252")
