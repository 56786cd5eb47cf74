import os
import random
import unicodedata
from pydoc_data.topics import topics

import pytest
from sqlalchemy import select

from carrel.accounts.users import list_users
from carrel.db.schema import workspaces
from carrel.files.notes import split_header
from carrel.jail import check_new_name
from carrel.legacy import migrate_notes
from carrel.legacy.notes.file_names import stem_of
from tests.support.legacy import homes, notes_in, tree


def test_the_python_manual_migrates_byte_for_byte_and_only_once(on_either, migrate, store, user):
    places = ["s1", "s2", None, "gone"]
    rows = [
        {"session_id": places[n % 4], "title": name, "description": f"About {name}", "content": text}
        for n, (name, text) in enumerate(topics.items())
    ]
    legacy = on_either().notes(*rows)

    report = migrate(legacy)

    assert (report.found, report.written, report.verified, report.failed) == (len(rows),) * 3 + (0,)
    assert report.orphaned == sum(row["session_id"] in (None, "gone") for row in rows)
    for external_id, held in {"s1": ["s1"], "s2": ["s2"], "orphaned-notes": [None, "gone"]}.items():
        own = [row for row in rows if row["session_id"] in held]
        assert notes_in(store, external_id) == {
            f"{row['title']}.md": f"_Description: {row['description']}_\n\n{row['content']}".encode()
            for row in own
        }
        listed = user("admin").session(external_id=external_id).call("list_files", path="Notes")["entries"]
        assert {entry["description"] for entry in listed} == {row["description"] for row in own}
    before = tree(store.data.workspaces)
    again = migrate(legacy)
    assert (again.written, again.unchanged, again.verified) == (0, len(rows), len(rows))
    assert tree(store.data.workspaces) == before


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"description": "D", "title": "T", "content": "a\r\nb \r"}, "_Description: D_\n\na\r\nb \r"),
        ({"description": " \n", "title": "T", "content": "\ufeffc\0"}, "_Description: T_\n\n\ufeffc\0"),
        ({"title": "", "content": "\n# First\nsecond"}, "_Description: First_\n\n\n# First\nsecond"),
        ({}, "_Description: Note 1_\n\n"),
        ({"description": "a_b\n*c*\u2028d"}, "_Description: a_b *c* d_\n\n"),
        ({"title": "T", "content": "_Description: own_\n\nx"}, "_Description: T_\n\n_Description: own_\n\nx"),
    ],
)
def test_a_file_is_its_header_and_then_its_content(on_sqlite, migrate, store, row, expected):
    migrate(on_sqlite().notes(row))
    (data,) = notes_in(store).values()
    assert data == expected.encode()
    assert split_header(data.decode())[1] == row.get("content", "")


def test_awkward_titles_give_seven_files_directly_in_notes(on_sqlite, migrate, store):
    titles = ["../../x", "CON", "a/b", "", "é" * 400, "Plan", "plan"]
    migrate(on_sqlite().notes(*({"title": title} for title in titles)))
    assert set(notes_in(store)) == {
        *("_.._x.md", "CON_.md", "a_b.md", "Note 4.md", "é" * 100 + ".md", "Plan.md", "plan (2).md")
    }
    assert sum(map(bool, tree(store.data.workspaces).values())) == 7


def test_names_keep_every_script_and_stay_apart_on_any_disk(on_sqlite, migrate, store):
    titles = [
        "会议记录",
        "ملاحظات",
        "हिन्दी",
        ".env",
        "README.md",
        "café",
        unicodedata.normalize("NFD", "CAFÉ"),
    ]
    migrate(on_sqlite().notes(*({"title": title} for title in [*titles, "café (2)"])))
    assert {unicodedata.normalize("NFC", name) for name in notes_in(store)} == {
        *(
            "会议记录.md",
            "ملاحظات.md",
            "हिन्दी.md",
            "env.md",
            "README.md",
            "café.md",
            "CAFÉ (2).md",
            "café (2) (2).md",
        )
    }


def test_any_title_gives_a_visible_portable_name():
    pieces = [
        *'./\\ :*?"<>|\x01\x7f\u202e\u3000\xa0_-é語😀a',
        "CON",
        "nul",
        "COM1",
        "LPT¹",
        ".md",
        ".carrel-tmp-",
        "ü" * 99,
    ]
    chance = random.Random(1)
    for _ in range(2000):
        stem = stem_of("".join(chance.choices(pieces, k=chance.randrange(6))))
        for name in (f"{stem}.md", f"{stem} (100000).md"):
            check_new_name(name)
            assert not name.startswith(".")


@pytest.mark.parametrize(
    "stored",
    [
        *(1_700_000_000 * 1000**power for power in range(4)),
        *(
            1.7e9,
            "1700000000000",
            "2023-11-14 22:13:20",
            "2023-11-14T23:13:20.000+01:00",
            "2023-11-14T22:13:20Z",
        ),
        *("2023-11-14 22:13:20 +0000 UTC", "Tue, 14 Nov 2023 22:13:20 GMT", 2460263.425925926),
    ],
)
def test_the_mtime_is_the_last_update_in_any_unit(on_sqlite, migrate, store, stored):
    legacy = on_sqlite("CREATE TABLE note (id, session_id, title, content, created_at, updated_at)")
    migrate(
        legacy.insert(
            "note", {"id": 1, "session_id": "s1", "title": "a", "created_at": 5, "updated_at": stored}
        )
    )
    assert (homes(store)["admin", "s1"] / "Notes/a.md").stat().st_mtime == 1_700_000_000


def test_a_time_that_cannot_be_read_falls_back_to_the_creation(on_sqlite, migrate, store):
    report = migrate(on_sqlite().notes({"title": "a", "created_at": 1_600_000_000, "updated_at": "03/04/05"}))
    assert (homes(store)["admin", "s1"] / "Notes/a.md").stat().st_mtime == 1_600_000_000
    assert [warning["id"] for warning in report.warnings] == ["1"]


def test_a_dry_run_counts_and_changes_nothing(on_sqlite, migrate, store, tmp_path):
    legacy = on_sqlite().notes({"title": "a"}, {"session_id": None})
    report = migrate(legacy, dry_run=True)
    assert (report.found, report.written, report.orphaned, report.verified) == (2, 2, 1, 0)
    assert (tree(store.data.workspaces), list_users(store)) == ({}, [])
    migrate(legacy)
    assert migrate(legacy, dry_run=True).unchanged == 2


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_reading_leaves_the_source_as_it_was(on_sqlite, migrate, tmp_path, journal):
    (tmp_path / "app").mkdir()
    legacy = on_sqlite(name="app/a?b#100%.db").notes({"title": "a"})
    legacy.script(f"PRAGMA journal_mode={journal}")
    before = tree(tmp_path / "app")
    assert migrate(legacy).verified == migrate(legacy, verify=True).verified == 1
    assert tree(tmp_path / "app") == before


def test_rows_in_the_log_of_a_running_application_are_read(on_sqlite, migrate):
    legacy = on_sqlite()
    with legacy.connect() as application:
        application.executescript("PRAGMA journal_mode=wal; INSERT INTO notes (session_id) VALUES ('s1')")
        assert migrate(legacy).verified == 1


def test_a_file_that_someone_made_is_never_overwritten(on_sqlite, migrate, store, first_session):
    first_session.write("Notes/PLAN.md", "mine")
    migrate(on_sqlite().notes({"title": "Plan", "content": "old"}))
    assert notes_in(store) == {
        "PLAN.md": b"_Description: mine_\n\nmine",
        "Plan (2).md": b"_Description: Plan_\n\nold",
    }


def test_a_file_made_during_the_run_is_never_overwritten(
    on_sqlite, migrate, store, first_session, monkeypatch
):
    monkeypatch.setattr("carrel.legacy.notes.working_copy.BATCH", 1)

    def meddle(done, total):
        if done == 1:
            (first_session.root / "Notes/b.md").write_text("mine")

    report = migrate(on_sqlite().notes({"title": "a"}, {"title": "b"}), progress=meddle)
    assert (report.written, report.verified) == (2, 2)
    assert (notes_in(store)["b.md"], notes_in(store)["b (2).md"]) == (b"mine", b"_Description: b_\n\n")


def test_a_row_that_changed_lands_beside_its_old_file(on_sqlite, migrate, store):
    legacy = on_sqlite().notes({"title": "a", "content": "one"})
    migrate(legacy)
    legacy.script("UPDATE notes SET content = 'two'")
    assert migrate(legacy, verify=True).failed == 1
    assert migrate(legacy).written == 1
    assert notes_in(store) == {"a.md": b"_Description: a_\n\none", "a (2).md": b"_Description: a_\n\ntwo"}


def test_two_sources_with_the_same_ids_do_not_mix(on_sqlite, migrate, store):
    sources = [on_sqlite(name=name).notes({"title": "a", "content": name}) for name in ("one", "two")]
    assert [migrate(legacy).written for legacy in sources * 2] == [1, 1, 0, 0]
    assert sorted(data[-3:] for data in notes_in(store).values()) == [b"one", b"two"]


def test_a_source_is_the_same_however_it_is_spelled(on_sqlite, store, tmp_path):
    legacy = on_sqlite().notes({"title": "a"})
    (tmp_path / "link").symlink_to(legacy.url)
    spellings = [legacy.url, f"sqlite:///{legacy.url}", tmp_path / "link", os.path.relpath(legacy.url)]
    assert [migrate_notes(source, store=store).written for source in spellings] == [1, 0, 0, 0]


def test_rows_that_repeat_each_other_each_become_a_file(on_sqlite, migrate, store):
    legacy = on_sqlite("CREATE TABLE notes (id, content)").insert(
        "notes", *[{"id": None, "content": "x"}] * 3
    )
    assert [migrate(legacy).written, migrate(legacy).written] == [3, 0]
    assert len(notes_in(store, "orphaned-notes")) == 3


def test_bad_rows_are_kept_as_they_are_stored_and_named(on_sqlite, migrate, store):
    legacy = on_sqlite().notes(
        {"title": "blob", "content": b"\x89PNG\xff\0"}, {"title": "fine", "content": "ok"}
    )
    legacy.script(
        "INSERT INTO notes (id, session_id, title, content) "
        "VALUES (3, 's1', CAST(x'636166e9' AS TEXT), CAST(x'6e61ef7665' AS TEXT)), (4, x'00ff', 'lost', 4.5)"
    )
    report = migrate(legacy)
    assert (report.verified, report.orphaned, [warning["id"] for warning in report.warnings]) == (
        4,
        1,
        ["1", "3"],
    )
    assert notes_in(store) == {
        "blob.md": b"_Description: blob_\n\n\x89PNG\xff\0",
        "fine.md": b"_Description: fine_\n\nok",
        "caf\ufffd.md": "_Description: caf\ufffd_\n\n".encode() + b"na\xefve",
    }


def test_history_and_the_quota_know_of_migrated_notes(on_sqlite, migrate, store, first_session):
    migrate(on_sqlite().notes({"title": "a", "content": "text"}))
    (change,) = first_session.call("file_history")["changes"]
    assert (change["path"], change["action"]) == ("Notes/a.md", "migrate")
    assert change["version"] == first_session.call("read_file", path="Notes/a.md")["version"]
    with store.db.read() as connection:
        used = connection.execute(select(workspaces.c.bytes_used, workspaces.c.files_used)).one()
    assert used == (len(notes_in(store)["a.md"]), 1)


@pytest.mark.settings(max_workspace_files=1)
def test_a_full_workspace_does_not_stop_the_others(on_sqlite, migrate):
    report = migrate(on_sqlite().notes({"title": "a"}, {"title": "b"}, {"session_id": "s2"}))
    assert (report.verified, [problem["id"] for problem in report.problems]) == (1, ["1", "2"])
    assert "CARREL_MAX_WORKSPACE_FILES" in report.problems[0]["cause"]


def test_a_notes_folder_that_is_a_link_is_not_followed(on_sqlite, migrate, first_session, tmp_path):
    (tmp_path / "outside").mkdir()
    (first_session.root / "Notes").rmdir()
    (first_session.root / "Notes").symlink_to(tmp_path / "outside")
    report = migrate(on_sqlite().notes({"title": "a"}, {"session_id": "s2"}))
    assert (report.failed, report.verified, tree(tmp_path / "outside")) == (1, 1, {})


def test_a_missing_notes_folder_is_made_but_a_missing_workspace_is_not(on_sqlite, migrate, first_session):
    legacy = on_sqlite().notes({"title": "a"})
    (first_session.root / "Notes").rmdir()
    first_session.root.rmdir()
    assert "missing" in migrate(legacy).problems[0]["cause"]
    first_session.root.mkdir()
    assert migrate(legacy).verified == 1
