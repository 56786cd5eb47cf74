"""Scripts that write documents and read parts, and where the copies of their new files lie meanwhile."""

import io
import os
import zipfile

from carrel import file_locks, search
from carrel.documents.cache_folders import erase_cache, prune_cache, scratch_folder
from carrel.processes import ProcessPool
from carrel.tools import script_functions

DOCUMENTS = """
with open("lease.docx", "w") as file:
    print("# Lease\\n", file=file)
    file.write("The rent is 700.")
edit_file("lease.docx", "700", "900", track_changes=False)
copy_file("box.zip/letters/offer.txt", "offer.txt")
write_file("offer.pdf", open("box.zip/letters/offer.txt").read())
print("rent is 900" in read_text("lease.docx"), read_table("box.zip/rents.csv"))
print([match["path"] for match in search_files("We offer", path="offer.pdf")["matches"]])
"""


def put_box(agent):
    box = io.BytesIO()
    with zipfile.ZipFile(box, "w") as archive:
        archive.writestr("letters/offer.txt", "We offer 900.")
        archive.writestr("rents.csv", "unit,rent\nA,700\n")
    (agent.root / "box.zip").write_bytes(box.getvalue())


def test_a_script_makes_and_edits_documents_from_parts_as_one_change(agent):
    put_box(agent)
    result = agent.call("run_script", code=DOCUMENTS)
    assert result["output"] == "True [['unit', 'rent'], ['A', 700]]\n['offer.pdf']\n"
    assert "rent is 900" in agent.read("lease.docx")
    assert (agent.root / "offer.pdf").read_bytes().startswith(b"%PDF-")
    assert agent.refused("run_script", code="open('lease.docx', 'w').write('x')")["cause"] == "binary_file"
    agent.call("restore_file", path=".", change_id=result["change_id"])
    assert sorted(os.listdir(agent.root)) == ["Notes", "box.zip"]


def test_a_word_edit_and_a_first_copy_out_of_an_archive_leave_the_workspace_free(agent, store, monkeypatch):
    put_box(agent)
    agent.write("lease.docx", "The rent is 700.")
    run = ProcessPool.run
    workspace_id = agent.session["workspace_id"]
    was_locked = []

    def watched_run(pool, job, *others, **options):
        is_awaited = (
            "function" in job.body or job.body.get("view") == "parts"
        )  # others work in the background
        if is_awaited and workspace_id in options["owners"]:
            was_locked.append(file_locks.is_locked(store.lock_path(workspace_id)))
        return run(pool, job, *others, **options)

    monkeypatch.setattr(ProcessPool, "run", watched_run)
    agent.call("edit_file", path="lease.docx", old_text="700", new_text="900")
    agent.call("copy_file", source="box.zip/rents.csv", destination="rents.csv")
    assert was_locked == [False, False]


def test_erasure_reaches_the_copies_that_a_search_makes_of_new_files(agent, store, monkeypatch):
    found = []

    def search_and_erase(jail, **values):
        result = search.search_files(jail, **values)
        if result["matches"]:
            prune_cache(store.settings.model_copy(update={"cache_bytes": 0}))
            found.append(list(store.settings.data_dir.rglob("new.txt")))
            erase_cache(store.settings, str(agent.root))
            found.append(list(store.settings.data_dir.rglob("new.txt")))
        return result

    monkeypatch.setitem(script_functions._WALKERS, "search_files", search_and_erase)
    agent.call("run_script", code="write_file('new.txt', 'secret')\nsearch_files('secret')", dry_run=True)
    assert list(map(len, found)) == [1, 0]


def test_pruning_removes_copies_that_a_kill_left_long_ago(agent, store):
    with scratch_folder(store.settings, str(agent.root)) as folder:
        (folder / "new.txt").write_text("secret")
        os.utime(folder, (0, 0))
        prune_cache(store.settings)
        assert not folder.exists()
