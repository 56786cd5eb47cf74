"""What never gets into a pack, and packs that are damaged or were made by something else."""

import hashlib
import io
import json
import tarfile

import pytest

from carrel import cursor
from carrel.container import Kind, bytes_member, container_bytes
from carrel.errors import CarrelError
from tests.cursor.packs.machines import CHAT, KV, SUBAGENT, actions
from tests.cursor.stores import CANARY, id_of


def members_of(file):
    with tarfile.open(file) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def rewritten(file, change, number=1):
    """The pack with a right digest, after `change(chat, rows)` has altered it."""
    members = {name: data for name, data in members_of(file).items() if not name.startswith("carrel.")}
    chat, rows = json.loads(members["chats/0.json"]), json.loads(members["rows/0.json"])
    change(chat, rows)
    members |= {"chats/0.json": json.dumps(chat).encode(), "rows/0.json": json.dumps(rows).encode()}
    parts = (bytes_member(name, data) for name, data in members.items())
    return io.BytesIO(b"".join(container_bytes(Kind("pack", number), parts)))


def test_a_pack_holds_no_token_and_no_row_that_its_chats_do_not_refer_to(old):
    digest = hashlib.sha256(b"private").hexdigest()
    old.db.put(f"composer.content.{digest}", "private words", KV)
    old.say(CHAT, f"sha256sum says {digest}")
    old.blob(CANARY.encode())
    old.app.snapshot("settings.py", old.now - 3_600_000 + 3000, CANARY.encode())
    old.app.chat("unrelated")
    before = old.files()
    report = old.pack(sessions=[CHAT])
    members = members_of(old.file)
    keys = [key for key, _ in json.loads(members["rows/0.json"]) if CHAT not in key and SUBAGENT not in key]
    assert sorted(key[:13] for key in keys) == ["agentKv:blob:"] * 3 + ["composer.cont"] * 2
    assert not any(word.encode() in old.file.read_bytes() for word in (CANARY, "private words", "unrelated"))
    assert ["sign-in token" in problem["detail"] for problem in report["problems"]] == [True]
    assert (old.files(), old.file.stat().st_mode & 0o077) == (before, 0)


def test_a_chat_with_a_token_or_an_agent_host_database_is_refused_and_the_rest_go(old, new):
    old.say(old.app.chat("pasted"), f"Why is {CANARY} refused?")
    old.db.put(f"agentKv:checkpoint:{old.app.chat('in a blob')}", old.blob(CANARY.encode())[2:].hex(), KV)
    host = old.root / "globalStorage/anysphere.cursor-agent-host/sessions" / old.app.chat("hosted")
    host.mkdir(parents=True)
    (host / "session.sqlite").touch()
    assert {result["name"] for result in old.pack()["results"] if result["ok"]} == {"full"}
    assert not any(
        id_of(name).encode() in members_of(old.file)["rows/0.json"] for name in ("pasted", "in a blob")
    )
    report = new.unpack(old.file)
    assert (actions(report), len(report["problems"])) == (["added"], 3)
    with pytest.raises(CarrelError, match="agent host"):
        old.pack(sessions=[host.name])
    with pytest.raises(CarrelError, match="is no pack"):
        cursor.pack(old.store, old.db.path, everything=True)


def test_a_damaged_newer_or_misleading_pack_is_refused_and_leaves_nothing(old, new):
    old.pack()
    whole = old.file.read_bytes()
    changes = [
        lambda chat, rows: chat["members"][1].update(id=f"{CHAT}:z"),
        lambda chat, rows: chat["members"][1].update(id=""),
        lambda chat, rows: chat["members"][1].update(id=CHAT),
        lambda chat, rows: chat.update(members=[]),
        lambda chat, rows: chat.update(tab={"list_field": "tabs", "stored": {}, "log_entries": [["x", {}]]}),
        lambda chat, rows: rows.append(["key", {}]),
        lambda chat, rows: rows.append(["key", 2**70]),
        lambda chat, rows: rows.append(["\ud800", ""]),
    ]
    for name in ("../../a.png", "..\\a.png", "/a.png", "C:a.png", "NUL.png", "state.vscdb", 7):
        changes.append(lambda chat, rows, name=name: chat.update(images=[name]))
    for path in ("../a", "a\\..\\..\\b", "/etc/passwd", ""):
        changes.append(lambda chat, rows, path=path: chat["snapshots"][0].update(path=path))
    packs = [rewritten(old.file, change) for change in changes]
    packs += [io.BytesIO(whole[:size]) for size in (0, 100, len(whole) // 2, len(whole) - 1)]
    packs += [io.BytesIO(whole.replace(b"Fixed full", b"Fixed fall"))]
    before = new.files()
    for pack in packs:
        with pytest.raises(CarrelError, match=r"damaged|not a Carrel pack"):
            new.unpack(pack)
    with pytest.raises(CarrelError, match="later release"):
        new.unpack(rewritten(old.file, lambda chat, rows: None, number=2))
    assert (new.files(), new.data_dir.exists()) == (before, False)


def test_a_pack_cannot_write_a_row_that_is_not_its_chats(old, new):
    victim = new.app.chat("victim")
    new.db.put("composerVirtualRowHeights:_recentIds", "mine", KV)
    taken = new.blob(b'{"role":"user","content":"deep"}')[2:].hex()
    old.pack()

    def overreach(chat, rows):
        chat["members"] += [
            {"id": name, "header": {"composerId": victim}} for name in (victim, "_recentIds", "blob")
        ]
        keys = [
            "cursorAuth/accessToken",
            f"cursorAuth/x:{CHAT}",
            f"secret:{CHAT}",
            "composer.content.unasked",
        ]
        keys += ["composerVirtualRowHeights:_recentIds", f"agentKv:blob:{taken}"]
        rows += [[key, "foreign"] for key in keys]
        rows.append([f"bubbleId:{victim}:z", '{"type": 1, "text": "foreign"}'])
        rows.append([f"composerData:{victim}", '{"fullConversationHeadersOnly": [{"bubbleId": "z"}]}'])

    before = new.dump()["globalStorage"]
    assert actions(new.unpack(rewritten(old.file, overreach))) == ["added"]
    after = new.dump()["globalStorage"]
    for table in (KV, "composerHeaders"):
        assert before[table].items() <= after[table].items()
    assert not [
        key for _, key in after[KV] if key.startswith((b"cursorAuth", b"secret", b"composer.content.un"))
    ]
