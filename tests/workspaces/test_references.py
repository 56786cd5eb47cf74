"""References: a workspace reads a folder of another, under paths such as `firm:leases/a.txt`."""

import io
import json
import os
import zipfile
from pathlib import Path

import pytest

from carrel.db.reference_tables import loans
from carrel.errors import CarrelError
from carrel.search.passages.index_folders import folder_of
from carrel.search.pool import pool
from carrel.settings import Settings
from carrel.store import Store
from carrel.tools.quick_reads import QuickReads
from carrel.tools.read_tool import READ_FILE
from carrel.workspaces.access import reach_session
from tests.support.api import snapshot

HIDDEN = "zqx"
LEASE = "The rent is due monthly.\n"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><rect width="9" height="9"/></svg>'


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.txt", text)
    return data.getvalue()


def lend(agent, lent, name="firm", api=None, **body):
    body = {"workspace_id": lent.session["workspace_id"], **body}
    return (api or agent.api).request("PUT", f"{agent.workspace}/references/{name}", json=body)


def paths(items):
    return [item["path"] for item in items]


@pytest.fixture
def firm(owner, agent):
    """A case, of which `agent` is lent one folder. Whatever else it has holds `HIDDEN`, as that folder's name does."""
    firm = owner.session(case_id=owner.case(f"Firm {HIDDEN}")["id"])
    top = firm.root / HIDDEN
    (top / "leases").mkdir(parents=True)
    (top / "leases/a.txt").write_text(LEASE)
    (top / "leases/b.txt").write_text("The rent is due weekly.\n")
    (top / "rates.csv").write_text("name,rate\nA,007\n")
    (top / "old.zip").write_bytes(zipped(letter="The deposit was returned.\n"))
    (firm.root / f"{HIDDEN}.txt").write_text(f"The rent is {HIDDEN}.\n")
    assert lend(agent, firm, path=HIDDEN).status_code == 201
    return firm


def test_every_reading_tool_gives_paths_that_can_be_passed_back(agent, firm, store):
    everything = ["firm:leases", "firm:leases/a.txt", "firm:leases/b.txt", "firm:old.zip", "firm:rates.csv"]
    listed, cursor = [], None
    while cursor or not listed:
        page = agent.call("list_files", path="firm:", recursive=True, limit=2, cursor=cursor)
        listed, cursor = listed + paths(page["entries"]), page["next_cursor"]
    assert (page["path"], listed) == ("firm:", everything)
    for glob in ("leases/a*", "firm:leases/a*", "**/a.txt"):
        assert paths(agent.call("list_files", path="firm:", pattern=glob)["entries"]) == [everything[1]]
    for spelling in ("firm:leases/a.txt", "firm:/leases/a.txt", "firm:./leases\\a.txt"):
        read = agent.call("read_file", path=spelling)
        assert (read["path"], read["content"]) == ("firm:leases/a.txt", LEASE)
    assert paths(agent.call("list_files", path="firm:old.zip")["entries"]) == ["firm:old.zip/letter.txt"]

    first = agent.call("search_files", pattern="rent", path="firm:", limit=1)
    second = agent.call("search_files", pattern="rent", path="firm:", cursor=first["next_cursor"])
    assert paths(first["matches"] + second["matches"]) == everything[1:3]
    [passage] = agent.call("find_passages", query="deposit", path="firm:")["passages"]
    assert passage["path"] == "firm:old.zip"
    assert agent.read(passage["part_path"]) == "The deposit was returned.\n"
    assert (
        sorted(paths(agent.call("find_passages", query="rent", path="firm:")["passages"])) == everything[1:3]
    )
    assert os.listdir(folder_of(store.settings, firm.session["workspace_id"]))
    assert not os.path.exists(folder_of(store.settings, agent.session["workspace_id"]))

    agent.write("mine.txt", LEASE)
    assert agent.call("compare_files", path="mine.txt", other="firm:leases/a.txt")["identical"]
    assert "weekly" in agent.call("compare_files", path="firm:leases/b.txt", other="mine.txt")["diff"]
    for typed, meant in {"firm:rate.csv": "firm:rates.csv", "firm:lease/a.txt": "firm:leases/a.txt"}.items():
        assert agent.refused("read_file", path=typed)["similar_paths"] == [meant]
    assert "'firm:'" in agent.refused("read_file", path="frim:rates.csv")["hint"]


def test_a_lent_documents_text_is_erased_with_the_workspace_that_holds_it(agent, firm, owner, store):
    agent.read("firm:old.zip")
    agent.read("firm:old.zip/letter.txt")
    agent.call("search_files", pattern="deposit", path="firm:")
    agent.call("find_passages", query="deposit", path="firm:")
    agent.call("compare_files", path="firm:old.zip", other="firm:rates.csv")
    agent.call("run_script", code="read_text('firm:old.zip')")

    def cached():
        return [path for path, data in snapshot(store.data.cache).items() if data and b"deposit" in data]

    assert cached()
    owner.ok("DELETE", f"/v1/cases/{firm.session['case_id']}")
    owner.ok("DELETE", f"/v1/trash/{firm.session['case_id']}")
    assert cached() == []
    with store.db.read() as connection:
        assert connection.execute(loans.select()).all() == []


def test_downloads_read_a_reference(agent, firm):
    assert agent.raw("GET", "firm:leases/a.txt").text == LEASE
    assert agent.raw("GET", "firm:old.zip/letter.txt").text == "The deposit was returned.\n"
    assert paths(agent.raw("GET", "firm:").json()["entries"])[0] == "firm:leases"
    for path, (name, member) in {
        "firm:": ("firm", "leases/a.txt"),
        "firm:leases": ("leases", "a.txt"),
    }.items():
        response = agent.api.request("GET", f"{agent.workspace}/archive", params={"path": path})
        assert response.headers["content-disposition"].endswith(f"''{name}.zip")
        assert zipfile.ZipFile(io.BytesIO(response.content)).read(member).decode() == LEASE


def test_a_link_downloads_a_lent_file_for_as_long_as_the_reference_stands(agent, firm, http):
    links = f"{agent.workspace}/links"
    url = agent.with_token(read=["firm:leases"]).api.ok("POST", links, {"path": "firm:leases/a.txt"})["url"]
    assert http.get(url).text == LEASE
    assert agent.api.request("POST", links, json={"path": "firm:a.txt", "method": "PUT"}).status_code == 403
    agent.api.ok("DELETE", f"{agent.workspace}/references/firm")
    assert http.get(url).status_code == 404


def test_a_long_search_goes_on_in_the_searchers(agent, firm):
    expected = [f"firm:logs/{number:02}.txt" for number in range(12)]
    (firm.root / HIDDEN / "logs").mkdir()
    for path in expected:
        (firm.root / HIDDEN / path.removeprefix("firm:")).write_text("filler\n" * 100_000 + "needle\n")
    pool.start()
    assert pool.ready.wait(60)
    assert (
        paths(agent.call("search_files", pattern="needle", path="firm:", glob="logs/*")["matches"])
        == expected
    )


@pytest.mark.sqlite
def test_a_backup_keeps_references(agent, firm, carrel, tmp_path):
    assert carrel("backup", tmp_path / "backup").returncode == 0
    assert carrel("restore", tmp_path / "backup", "--data-dir", tmp_path / "restored").returncode == 0
    with Store(Settings(data_dir=tmp_path / "restored")) as restored:
        workspace = reach_session(restored, agent.api.token, agent.id)
        assert READ_FILE.call(workspace, {"path": "firm:leases/a.txt"})["content"] == LEASE


def test_a_reference_is_the_source_of_copies_and_pictures(agent, firm):
    top = firm.root / HIDDEN
    (top / "out").symlink_to(f"../{HIDDEN}.txt")
    (top / "logo.svg").write_text(SVG)
    (top / "letter.md").write_text("# Letter\n\n![Logo](logo.svg)\n")
    result = agent.call("copy_file", source="firm:", destination="all")
    assert paths(result["skipped"]) == ["firm:out"]
    assert snapshot(agent.root / "all") == {
        path: data for path, data in snapshot(top).items() if path != "out"
    }
    copies = {"firm:leases/a.txt": "a.txt", "firm:old.zip/": "old", "firm:letter.md": "letter.docx"}
    changes = [{"action": "copy", "source": source, "destination": to} for source, to in copies.items()]
    agent.call("change_files", changes=changes)
    assert (agent.read("a.txt"), agent.read("old/letter.txt")) == (LEASE, "The deposit was returned.\n")
    agent.write("drafts/new.docx", "![Logo](firm:logo.svg)\n")
    for document in ("letter.docx", "drafts/new.docx"):
        assert any("media/" in name for name in zipfile.ZipFile(agent.root / document).namelist())
    firm.write(f"{HIDDEN}/a.pdf", "One page")
    agent.call("copy_file", source="firm:a.pdf/1.png", destination="page.png")
    assert (agent.root / "page.png").read_bytes().startswith(b"\x89PNG")
    last = agent.call("file_history", path="a.txt")["changes"][0]
    assert last["source"] == "firm:leases/a.txt"
    agent.call("restore_file", path=".", change_id=last["id"])
    assert not (agent.root / "a.txt").exists()


def test_a_script_reads_a_reference(agent, firm):
    code = """
import glob, os, shutil
from pathlib import Path
open('new.txt', 'w').write(open('firm:leases/a.txt').read())
shutil.copy('firm:leases/b.txt', 'b.txt')
print(sorted(os.listdir('firm:')), read_table('firm:rates.csv')[1])
print([read_text(path)[-8:-2] for path in sorted(Path('firm:').rglob('b.txt'))])
print(Path('firm:leases').is_dir(), Path('firm:no').exists(), Path('firm:leases/a.txt').stat().st_size)
print([match['path'] for match in search_files('monthly', 'firm:')['matches']], sorted(glob.glob('firm:leases/a*')))
print(len(find_passages('rent', 'firm:')['passages']), read_file('firm:old.zip/letter.txt')['path'])
"""
    assert agent.call("run_script", code=code)["output"].splitlines() == [
        "['leases', 'old.zip', 'rates.csv'] ['A', '007']",
        "['weekly']",
        f"True False {len(LEASE)}",
        "['firm:leases/a.txt'] ['firm:leases/a.txt']",
        "2 firm:old.zip/letter.txt",
    ]
    assert (agent.read("new.txt"), agent.read("b.txt")) == (LEASE, "The rent is due weekly.\n")
    assert agent.refused("run_script", code="open('firm:rates.csv', 'a').write('x')")["cause"] == "forbidden"


def test_nothing_is_written_to_a_reference_and_its_history_is_not_lent(agent, firm):
    version = firm.write(f"{HIDDEN}/leases/a.txt", f"Once {HIDDEN}\n")["version"]
    firm.write(f"{HIDDEN}/leases/a.txt", LEASE)
    agent.write("mine.txt", "x")
    before, path = snapshot(firm.root), "firm:leases/a.txt"
    for tool, arguments in [
        ("write_file", {"path": path, "content": "x"}),
        ("write_file", {"path": "firm:new.txt", "content": "x"}),
        ("edit_file", {"path": path, "old_text": "rent", "new_text": "x"}),
        ("delete_file", {"path": "firm:", "recursive": True}),
        ("create_directory", {"path": "firm:new"}),
        ("move_file", {"source": path, "destination": "b.txt"}),
        ("move_file", {"source": "mine.txt", "destination": "firm:mine.txt"}),
        ("copy_file", {"source": path, "destination": "firm:copy.txt"}),
        ("read_file", {"path": path, "version": version}),
        ("compare_files", {"path": path, "version": version}),
        ("restore_file", {"path": path, "version": version}),
        ("file_history", {"path": path}),
    ]:
        problem = agent.refused(tool, **arguments)
        assert (problem["code"], problem["reference"]) == ("forbidden", "firm"), tool
    for method, query in (("PUT", {}), ("DELETE", {}), ("GET", {"version": version})):
        assert agent.raw(method, path, params=query).status_code == 403
    assert snapshot(firm.root) == before


def test_nothing_outside_the_lent_folder_shows_and_references_do_not_chain(agent, firm, owner):
    top = firm.root / HIDDEN
    targets = {"up": "..", "file": f"../{HIDDEN}.txt", "whole": firm.root / f"{HIDDEN}.txt", "none": "../no"}
    for name, target in {**targets, "inside": top / "leases/a.txt"}.items():
        (top / name).symlink_to(target)
    assert agent.read("firm:inside") == LEASE
    for path in (*targets, "..", "up/Notes", "leases/../../Notes"):
        for tool, arguments in (("read_file", {}), ("list_files", {}), ("search_files", {"pattern": "rent"})):
            problem = agent.refused(tool, path=f"firm:{path}", **arguments)
            assert (problem["code"], HIDDEN in json.dumps(problem)) == ("outside_workspace", False)
        assert (
            agent.refused("copy_file", source=f"firm:{path}", destination="a")["code"] == "outside_workspace"
        )
    third = owner.session()
    third.write("a.txt", HIDDEN)
    lend(firm, third, "third")
    lend(agent, firm, "all")
    assert agent.refused("read_file", path="all:third:a.txt")["code"] == "not_found"
    assert "references" not in agent.call("list_files", path="all:")
    assert lend(agent, firm, "chained", path="third:").status_code == 422
    top.rename(firm.root / "moved")
    top.symlink_to(".")
    problem = agent.refused("list_files", path="firm:")
    assert (problem["code"], HIDDEN in json.dumps(problem)) == ("not_found", False)


def test_the_listing_the_searches_and_mcp_name_the_references(agent, firm):
    calls = {"list_files": {}, "search_files": {"pattern": "rent"}, "find_passages": {"query": "rent"}}
    for tool, arguments in calls.items():
        assert agent.call(tool, **arguments)["references"] == ["firm:"]
        assert "'firm:'" in agent.post(tool, headers={"Accept": "text/plain"}, **arguments).text
        assert "references" not in agent.call(tool, path="firm:", **arguments)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    assert "'firm:'" in agent.api.ok("POST", f"{agent.url}/mcp", message)["result"]["instructions"]
    narrow = agent.with_token(read=["Notes"])
    assert "firm" not in narrow.api.ok("POST", f"{agent.url}/mcp", message)["result"]["instructions"]


def test_lent_notes_show_their_descriptions(agent, firm):
    firm.write("Notes/taste.md", "Short letters.\n", description="What the client likes")
    lend(agent, firm, "memory", path="Notes")
    [entry] = agent.call("list_files", path="memory:")["entries"]
    assert (entry["path"], entry["description"]) == ("memory:taste.md", "What the client likes")


@pytest.mark.parametrize("end", ["lent membership", "own membership", "user", "revoked", "trash", "purge"])
def test_a_reference_ends_with_its_makers_access_and_then_shows_no_name(owner, user, end):
    maker = user(f"{HIDDEN}-maker")
    own, lent = owner.case(), owner.case(f"Firm {HIDDEN}")
    agent, firm = owner.session(case_id=own["id"]), owner.session(case_id=lent["id"])
    firm.write(f"{HIDDEN}/a.txt", LEASE)
    members = [f"/v1/cases/{case['id']}/members/{HIDDEN}-maker" for case in (own, lent)]
    for url in members:
        owner.ok("PUT", url)
    lend(agent, firm, api=maker, path=HIDDEN)
    assert agent.read("firm:a.txt") == agent.read("firm:a.txt") == LEASE
    if end == "user":
        user("admin").ok("DELETE", f"/v1/users/{HIDDEN}-maker")
    elif end == "revoked":
        user("admin").ok("POST", f"/v1/users/{HIDDEN}-maker/revoke")
    elif end.endswith("membership"):
        owner.ok("DELETE", members[end.startswith("lent")])
    else:
        owner.ok("DELETE", f"/v1/cases/{lent['id']}")
    if end == "purge":
        owner.ok("DELETE", f"/v1/trash/{lent['id']}")
    problem = agent.refused("read_file", path="firm:a.txt")
    assert (problem["code"], problem["reference"]) == ("forbidden", "firm")
    listing = agent.call("list_files")
    [reference] = owner.ok("GET", f"{agent.workspace}/references")["items"]
    assert (listing["references"], reference["available"], reference["workspace_id"]) == ([], False, None)
    assert "'firm:'" in listing["hint"]
    assert HIDDEN not in json.dumps([problem, listing, reference])


def test_a_download_under_way_ends_with_the_reference(agent, firm, store):
    workspace = reach_session(store, agent.api.token, agent.id)
    with workspace.open() as jail:
        jail.route("firm:rates.csv")
    workspace.require_access()
    agent.api.ok("DELETE", f"{agent.workspace}/references/firm")
    with pytest.raises(CarrelError, match="forbidden"):
        workspace.require_access()


def test_a_token_with_read_sees_only_the_references_that_it_lists(agent, firm):
    assert agent.with_token(write=["drafts"]).read("firm:leases/a.txt") == LEASE
    for read in (["Notes"], ["."]):
        blind = agent.with_token(read=read)
        assert blind.refused("read_file", path="firm:leases/a.txt")["code"] == "not_found"
        assert "firm" not in blind.post("list_files").text
        assert blind.api.ok("GET", f"{agent.workspace}/references")["items"] == []
    narrow = agent.with_token(read=["firm:/leases/"], write=["drafts"])
    assert narrow.api.ok("GET", "/v1/me")["read"] == ["firm:leases"]
    assert paths(narrow.call("list_files", path="firm:")["entries"]) == ["firm:leases"]
    assert narrow.refused("read_file", path="firm:rates.csv")["similar_paths"] == []
    assert narrow.call("find_passages", query="deposit", path="firm:")["passages"] == []
    narrow.call("copy_file", source="firm:", destination="drafts/all")
    assert os.listdir(agent.root / "drafts/all") == ["leases"]
    assert HIDDEN not in narrow.api.request("GET", f"{agent.workspace}/references").text
    assert agent.with_token(read=["firm:"]).read("firm:rates.csv")
    assert (
        agent.api.request("POST", f"{agent.url}/tokens", json={"write": ["firm:leases"]}).status_code == 403
    )


def test_a_file_whose_name_has_a_colon_is_never_taken_for_a_reference(agent, firm, owner):
    (agent.root / "other:a.txt").write_text("other\n")
    (agent.root / "later:rates.csv").write_text("mine\n")
    earlier_token = agent.with_token(read=["later:rates.csv"])
    lend(agent, firm, "later", path=HIDDEN)
    assert agent.read("other:a.txt") == "other\n"
    for _ in range(2):  # the second read may take the shortcut
        here, there = agent.refused("read_file", path="later:rates.csv")["similar_paths"]
    assert (agent.read(here), agent.read(there)) == ("mine\n", "name,rate\nA,007\n")
    assert earlier_token.read("later:rates.csv") == "mine\n"
    agent.call("edit_file", path=here, old_text="mine", new_text="ours")
    agent.write(here, "again\n", mode="append")
    agent.call("restore_file", path=here)
    assert agent.call("run_script", code=f"print(read_text({here!r}), end='')")["output"] == "ours\n"
    agent.call("move_file", source=here, destination="rates.csv")
    assert agent.read("later:rates.csv") == "name,rate\nA,007\n"


@pytest.mark.sqlite
def test_a_quick_read_gives_what_the_tool_does(agent, firm, store):
    quick, token = QuickReads(store), agent.api.token
    agent.write("mine.txt", LEASE)
    quick.note_read(token, reach_session(store, token, agent.id))
    agent.read("mine.txt")
    if quick.read(token, agent.id, {"path": "mine.txt"}, 1000) is None:
        pytest.skip("this filesystem has no quick reads")
    expected = agent.call("read_file", path="firm:leases/a.txt")
    assert quick.read(token, agent.id, {"path": "firm:leases/a.txt"}, 1000) == expected
    assert quick.read(token, agent.id, {"path": f"firm:../{HIDDEN}.txt"}, 1000) is None
    agent.api.ok("DELETE", f"{agent.workspace}/references/firm")
    assert quick.read(token, agent.id, {"path": "firm:leases/a.txt"}, 1000) is None


@pytest.mark.settings(lock_seconds=0.2)
def test_a_reference_is_read_while_its_workspace_is_locked(agent, firm, store):
    with store.lock(firm.session["workspace_id"]):
        agent.call("copy_file", source="firm:leases", destination="leases")
    assert agent.read("leases/a.txt") == LEASE


def test_setting_a_reference_checks_its_arguments_and_its_caller(agent, firm, user):
    (firm.root / "link").symlink_to(HIDDEN)
    assert lend(agent, user("stranger").session()).status_code == 404
    assert lend(agent, firm, api=agent.with_token().api).status_code == 403
    assert [lend(agent, firm, name).status_code for name in ("firm:", "a b", "-a", "a" * 41)] == [422] * 4
    assert lend(agent, agent).status_code == 422
    refusals = {"": 422, "no": 404, f"{HIDDEN}.txt": 409, "link": 400, "..": 403}
    assert {path: lend(agent, firm, path=path).status_code for path in refusals} == refusals
    replaced = lend(agent, firm, path=f"{HIDDEN}/leases/")
    assert (replaced.status_code, replaced.json()["path"]) == (200, f"{HIDDEN}/leases")
    assert agent.read("firm:a.txt") == LEASE
    url = f"{agent.workspace}/references/firm"
    assert [agent.api.request("DELETE", url).status_code for _ in range(2)] == [204, 404]
    assert agent.refused("read_file", path="firm:a.txt")["code"] == "not_found"


@pytest.fixture
def model(owner, user, firm):
    """A case with files, a reference that its member may lend too, and one that the member may not."""
    user("member")
    model, open_to_both = (owner.session(case_id=owner.case(title)["id"]) for title in ("Model", "Forms"))
    for session in (model, open_to_both):
        owner.ok("PUT", f"/v1/cases/{session.session['case_id']}/members/member")
    open_to_both.write("form.txt", "Name:\n")
    model.write("letters/a.txt", LEASE)
    lend(model, open_to_both, "forms")
    lend(model, firm)
    return model


def test_a_copy_of_a_case_has_its_files_and_the_references_that_the_caller_may_lend(model, user):
    member = user("member")
    (model.root / "letters/link").symlink_to(model.root / "letters/a.txt")
    body = {"title": "New", "copy_of": model.session["case_id"], "external_id": "7"}
    first, again = (member.ok("POST", "/v1/cases", body, headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert (paths(first["skipped"]), again) == (["firm:"], first)
    assert snapshot(Path(first["workspace_path"])) == {**snapshot(model.root), "letters/link": "a.txt"}
    agent = member.session(case_id=first["id"])
    assert (agent.read("forms:form.txt"), agent.call("list_files")["references"]) == ("Name:\n", ["forms:"])
    assert agent.call("file_history")["changes"] == []
    assert "skipped" not in member.case("New")
    assert user("stranger").request("POST", "/v1/cases", json=body).status_code == 404
    model.api.ok("DELETE", f"/v1/cases/{model.session['case_id']}")
    known = member.request("POST", "/v1/cases", json=body)
    assert (known.status_code, known.json()["id"]) == (200, first["id"])


def test_a_fork_keeps_the_references_that_its_maker_may_lend(model, user):
    member = user("member")
    fork = member.ok("POST", f"{model.url}/fork", {})
    references = member.ok("GET", f"/v1/workspaces/{fork['workspace_id']}/references")["items"]
    assert paths(fork["skipped"]) == ["firm:"]
    assert [(each["name"], each["lender_id"]) for each in references] == [("forms", fork["owner_id"])]


@pytest.mark.settings(max_workspace_bytes=100_000)
def test_copies_are_held_to_the_quota_and_leave_nothing_behind(agent, firm, owner, store):
    (firm.root / HIDDEN / "large.bin").write_bytes(bytes(200_000))
    assert agent.refused("copy_file", source="firm:", destination="all")["code"] == "quota_exceeded"
    before = os.listdir(store.data.workspaces)
    response = owner.request("POST", "/v1/cases", json={"title": "New", "copy_of": firm.session["case_id"]})
    assert (response.json()["code"], os.listdir(store.data.workspaces)) == ("quota_exceeded", before)
