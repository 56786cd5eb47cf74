import codecs
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from carrel.history.review.editor import open_text, save_typed
from carrel.workspaces.access import reach_case
from tests.web.visitor import field, text_box, words

FRENCH = "Le défendeur a été informé de la décision.\r\nIl conteste la créance, déjà réglée à l'été.\r\n"


def edit(me, case, path, change, **fields):
    """Open the editor, and save as a browser does: with CRLF."""
    opened = me.get(f"{case.url}/edit", path=path)
    typed = change(text_box(opened)).replace("\n", "\r\n")
    return me.post(str(opened.url), "save", text=typed, version=field(opened, "version"), **fields)


EDITS = [
    (b"one\ntwo\n", b"one\n2\nII\n"),
    (b"\n\none\ntwo", b"\n\none\n2\nII"),
    (b"one\r\ntwo\r\n", b"one\r\n2\r\nII\r\n"),
    (b"one\rtwo\r", b"one\r2\rII\r"),
    (b"one\r\ntwo\nthree\nfour\r\nfive\n", b"one\r\n2\nII\nthree\nfour\r\nfive\n"),
    (codecs.BOM_UTF8 + b"one\ntwo\n", codecs.BOM_UTF8 + b"one\n2\nII\n"),
    ("\ufeffone\r\ntwo\r\n".encode("utf-16-le"), "\ufeffone\r\n2\r\nII\r\n".encode("utf-16-le")),
    (f"{FRENCH}two".encode("cp1252"), f"{FRENCH}2\r\nII".encode("cp1252")),
    ("two\nééé".encode() + b"\xff\ntwo\n", "2\nII\nééé".encode() + b"\xff\n2\nII\n"),
    (b"</textarea>&amp;\ntwo", b"</textarea>&amp;\n2\nII"),
]


def test_an_edit_changes_only_the_bytes_of_what_was_typed(me, case):
    for before, after in EDITS:
        (case.root / "a.txt").write_bytes(before)
        edit(me, case, "a.txt", lambda text: text.replace("two", "2\nII"))
        assert (case.root / "a.txt").read_bytes() == after


@pytest.mark.slow
def test_the_saved_file_opens_as_it_was_typed(store, owner, case):
    workspace, texts = reach_case(store, owner.token, case.id), st.text("ab\r\n", max_size=12)

    @settings(
        max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
    )
    @given(texts, st.text("ab\n", max_size=12))
    def check(before, typed):
        (case.root / "a.txt").write_bytes(before.encode())
        opened = open_text(workspace, "a.txt")
        assert save_typed(workspace, "a.txt", opened.text, opened.version).version == opened.version
        save_typed(workspace, "a.txt", typed, opened.version)
        assert open_text(workspace, "a.txt").text == typed

    check()


def test_a_file_longer_than_one_result_is_edited_whole(me, case):
    (case.root / "long.txt").write_text(text := "".join(f"line {number}\n" for number in range(30_000)))
    edit(me, case, "long.txt", lambda typed: "first\n" + typed)
    assert (case.root / "long.txt").read_text() == "first\n" + text


@pytest.mark.parametrize(
    ("content", "status"), [(b"a\n" * 1_100_000, 413), (b"\0\1\2", 415)], ids=["big", "binary"]
)
def test_what_cannot_be_edited_whole_is_not_edited_at_all(me, case, content, status):
    version = case.agent.raw("PUT", "a.txt", content=content).json()["version"]
    assert "/edit" not in me.get(case.url, path="a.txt").text
    assert me.get(f"{case.url}/edit", path="a.txt").status_code == status
    refused = me.post(f"{case.url}/edit?path=a.txt", "save", text="short", version=version)
    assert (refused.status_code, text_box(refused)) == (status, "short")
    assert (case.root / "a.txt").read_bytes() == content


def test_a_new_file_under_a_documents_name_becomes_that_document(me, case):
    saved = me.post(f"{case.url}/edit?path=a.docx", "save", text="# Advice<!-- aside -->", version="")
    assert "Comments were left out" in saved.text
    assert case.agent.call("read_file", path="a.docx", view="source")["content"] == "# Advice\n"
    assert me.get(f"{case.url}/edit", path="a.docx").status_code == 415


def test_a_form_without_its_text_does_not_empty_the_file(me, case):
    version = case.agent.write("a.txt", "kept")["version"]
    assert me.post(f"{case.url}/edit?path=a.txt", "save", version=version).status_code == 422
    assert case.agent.read("a.txt") == "kept"


def send_again(me, refused, **fields):
    kept = {name: field(refused, name) for name in ("version", "seen", "encoding")}
    return me.post(str(refused.url), "save", **{"text": text_box(refused), **kept, **fields})


@pytest.mark.parametrize(
    ("mine", "theirs", "merged"),
    [
        ("A\nb\nc\n", "a\nb\nc\nd\n", "A\nb\nc\nd\n"),
        ("A\nb\nc\n", "a\nB\nc\n", "A\nB\nc\n"),
        ("a\nb\nC\n", "a\nb\nc\nd\n", "a\nb\nC\nd\n"),
        ("b\nc\n", "a\nb\n", "b\n"),
        ("a\nb\nc\n", "other\n", "other\n"),
        ("A\nb\nc\n", "a\r\nb\r\nC\r\n", "A\r\nb\r\nC\r\n"),
    ],
)
def test_edits_to_different_lines_are_merged(me, case, mine, theirs, merged):
    case.agent.write("a.txt", "a\nb\nc\n")
    saved = edit(me, case, "a.txt", lambda _: case.agent.raw("PUT", "a.txt", content=theirs) and mine)
    assert "Saved, together with what someone else changed" in words(saved)
    assert (case.root / "a.txt").read_bytes() == merged.encode()


def test_a_conflict_is_overridden_only_by_saying_that_it_was_read(me, case):
    case.agent.write("a.txt", "first\n")
    conflict = edit(me, case, "a.txt", lambda text: case.agent.write("a.txt", "theirs\n") and "mine\n")
    assert (conflict.status_code, text_box(conflict)) == (409, "mine\n")
    assert "− theirs 1 + mine" in words(conflict)
    assert (send_again(me, conflict).status_code, case.agent.read("a.txt")) == (409, "theirs\n")
    case.agent.write("a.txt", "unseen\n")
    later = send_again(me, conflict, over=field(conflict, "over"))
    assert (later.status_code, case.agent.read("a.txt")) == (409, "unseen\n")
    send_again(me, later, over=field(later, "over"))
    assert case.agent.read("a.txt") == "mine\n"


def test_what_another_program_wrote_is_not_overwritten(me, case):
    (case.root / "a.txt").write_text("first\n")
    conflict = edit(me, case, "a.txt", lambda _: (case.root / "a.txt").write_text("theirs\n") and "mine\n")
    assert (conflict.status_code, case.agent.read("a.txt")) == (409, "theirs\n")


def test_a_file_deleted_meanwhile_is_made_again_only_when_that_is_ticked(me, case):
    case.agent.write("a.txt", "first")
    conflict = edit(me, case, "a.txt", lambda text: case.agent.call("delete_file", path="a.txt") and "mine")
    assert "moved or deleted while you were editing" in words(send_again(me, conflict))
    assert not (case.root / "a.txt").exists()
    send_again(me, conflict, over=field(conflict, "over"))
    assert case.agent.read("a.txt") == "mine"


def test_the_text_survives_the_loss_of_the_case(me, case, owner):
    lost = edit(me, case, "README.md", lambda text: owner.ok("DELETE", f"/v1/cases/{case.id}") or "mine")
    assert (lost.status_code, text_box(lost)) == (404, "mine")


def test_a_character_that_the_encoding_lacks_is_refused_until_utf8_is_chosen(me, case):
    (case.root / "a.txt").write_bytes(FRENCH.encode("cp1252"))
    refused = edit(me, case, "a.txt", lambda text: text + "漢")
    assert (refused.status_code, text_box(refused)[-1], "Save as UTF-8" in refused.text) == (422, "漢", True)
    edit(me, case, "a.txt", lambda text: text + "漢", as_utf8=field(refused, "as_utf8"))
    assert (case.root / "a.txt").read_bytes() == f"{FRENCH}漢".encode()


def test_a_note_keeps_its_one_header(me, case):
    case.agent.write("Notes/a.md", "body\n", description="About it")
    edit(me, case, "Notes/a.md", lambda text: "other\n")
    assert case.agent.read("Notes/a.md") == "_Description: About it_\n\nother\n"


def test_a_new_file_is_made_on_saving_and_never_over_another(me, case):
    editor = me.does(f"{case.url}?path=Notes", "new-file", name="plan")
    assert not (case.root / "Notes/plan.md").exists()
    me.does(str(editor.url), "save", text="# The plan\r\n", version=field(editor, "version"))
    assert me.post(str(editor.url), "save", text="other", version="").status_code == 409
    assert case.agent.read("Notes/plan.md") == "_Description: The plan_\n\n# The plan\n"


def test_a_new_file_is_markdown_unless_its_name_has_an_ending(me, case):
    for folder, typed, made in [
        ("Notes", "Smith v. Jones", "Smith v. Jones.md"),
        ("Notes", "Call with acme.com", "Call with acme.com.md"),
        ("Notes", "plan.MD", "plan.MD"),
        ("Notes", "fees.csv", "fees.csv"),
        ("drafts", "Smith v.Jones", "Smith v.Jones.md"),
        ("drafts", "Clause 4.2", "Clause 4.2.md"),
        ("drafts", "Letter to J.R", "Letter to J.R.md"),
        ("drafts", "run.py", "run.py"),
        ("drafts", ".gitignore", ".gitignore"),
    ]:
        editor = me.does(f"{case.url}?path={folder}", "new-file", name=typed)
        assert editor.url.params["path"] == f"{folder}/{made}"


@pytest.mark.settings(max_waiting=1)
def test_a_save_whose_sign_in_ends_while_it_waits_changes_nothing_and_keeps_the_text(store, me, case):
    form = {"do": "save", "form_token": me.form_token, "text": "An hour of typing", "version": ""}
    with ThreadPoolExecutor() as threads, store.lock(case.agent.session["workspace_id"]):
        saves = [
            threads.submit(me.http.post, f"{case.url}/edit?path=a.txt&new=1", data=form) for _ in range(2)
        ]
        (refused,), (waiting,) = wait(saves, return_when=FIRST_COMPLETED)
        assert (refused.result().status_code, text_box(refused.result())) == (429, "An hour of typing")
        me.post("/sign-in", "sign-out")
    assert field(waiting.result(), "text") == "An hour of typing"
    assert not (case.root / "a.txt").exists()
