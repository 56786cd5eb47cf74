"""A link to a file in a ZIP gives what its maker may read, and only for as long as they may."""

from tests.workspaces.test_references import lend, zipped


def ask(agent, path):
    return agent.api.request("POST", f"{agent.workspace}/links", json={"path": path})


def test_a_narrow_token_links_only_to_parts_that_it_may_read(http, agent):
    for folder in ("open", "closed"):
        (agent.root / folder).mkdir()
        (agent.root / folder / "a.zip").write_bytes(zipped(letter=folder))
    narrow = agent.with_token(read=["open"])
    assert ask(narrow, "closed/a.zip/letter.txt").status_code in (403, 404)
    url = ask(narrow, "open/a.zip/letter.txt").json()["url"]
    assert http.get(url).text == "open"
    (agent.root / "open/a.zip").unlink()
    (agent.root / "open/a.zip").symlink_to("../closed/a.zip")
    assert http.get(url).status_code == 404


def test_a_link_to_a_part_in_a_reference_ends_with_what_was_lent(http, owner, agent):
    firm = owner.session()
    for folder in ("lent/open", "lent/closed", "secret"):
        (firm.root / folder).mkdir(parents=True)
        (firm.root / folder / "a.zip").write_bytes(zipped(letter=folder))
    lend(agent, firm, path="lent")
    narrow = agent.with_token(read=["firm:open"])
    for path in ("firm:closed/a.zip/letter.txt", "firm:../secret/a.zip/letter.txt"):
        assert ask(narrow, path).status_code in (403, 404)
    urls = [ask(each, "firm:open/a.zip/letter.txt").json()["url"] for each in (agent, narrow)]
    assert [http.get(url).text for url in urls] == ["lent/open", "lent/open"]
    (firm.root / "lent/open/a.zip").rename(firm.root / "kept.zip")
    (firm.root / "lent/open/a.zip").symlink_to("../../secret/a.zip")
    for answer in map(http.get, urls):
        assert (answer.status_code, "secret" in answer.text) == (404, False)
    (firm.root / "kept.zip").replace(firm.root / "lent/open/a.zip")
    owner.ok("DELETE", f"{agent.workspace}/references/firm")
    assert [http.get(url).is_client_error for url in urls] == [True, True]
