"""Unpacking chats of the oldest panel, which share one row and one prompt log with their neighbours."""

import pytest

from carrel.cursor.storage.database import StateDb
from tests.cursor.packs.machines import Machine, actions
from tests.cursor.stores import CHAT_DATA


@pytest.fixture
def old(tmp_path):
    machine = Machine(tmp_path / "old", "AA")
    machine.app.old_chat("tab", "Why?", None)
    machine.app.log("Why?", "Because.")
    return machine


def say(machine, text):
    with machine.app.db.edit(CHAT_DATA) as data:
        data["tabs"][0]["bubbles"].append({"type": "user", "text": text})


def all_texts(machine):
    return sorted(map(machine.texts, machine.ids()))


def test_both_of_a_chat_that_is_kept_twice_have_the_recovered_reply(old, new):
    new.take_from(old)
    say(old, "Left.")
    say(new, "Right.")
    before = new.dump()
    report = new.take_from(old)
    assert all_texts(new) == [["Why?", "Because.", "Left."], ["Why?", "Because.", "Right."]]
    new.undo(report)
    assert new.dump() == before


def test_chats_with_the_same_question_keep_their_own_replies(old, new):
    old.app.old_chat("second", "Why?", None)
    old.app.log("Why?", "No idea.")
    new.app.old_chat("local", "Why?", None)
    new.app.log("Why?", "Ask later.")
    new.take_from(old)
    replies = {tab_id: new.texts(tab_id)[1:] for tab_id in new.ids()}
    assert replies == {"tab": ["Because."], "second": ["No idea."], "local": ["Ask later."]}


def test_a_chat_that_was_deleted_here_finds_its_reply_in_the_log_again(old, new):
    new.take_from(old)
    new.app.db.put(CHAT_DATA, {"tabs": []})
    new.take_from(old)
    assert all_texts(new) == [["Why?", "Because."]]


def test_a_chat_that_is_continued_after_an_interrupted_update_is_not_mixed_with_it(old, new, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    new.take_from(old)
    say(old, "Left.")
    old.pack()
    with monkeypatch.context() as patch:
        patch.setattr(StateDb, "put", interrupt)
        with pytest.raises(KeyboardInterrupt):
            new.unpack(old.file)
    say(new, "Right.")
    assert actions(new.unpack(old.file)) == ["kept_twice"]
    assert all_texts(new) == [["Why?", "Because.", "Left."], ["Why?", "Because.", "Right."]]
