import contextvars
import html
import re
import shutil

import pytest

from carrel import audit
from carrel.accounts.tokens import Caller
from carrel.accounts.users import ensure_user
from carrel.cases.search_all import search_cases
from tests.support.api import Api
from tests.web.conftest import case_of
from tests.web.visitor import links, words


def marks(response):
    return [html.unescape(mark) for mark in re.findall("<mark>(.*?)</mark>", response.text)]


def following(response):
    return next((link for link in links(response) if "cursor=" in link or "offset=" in link), None)


def test_a_phrase_is_found_in_quotation_marks_of_every_kind(me, case):
    case.agent.write("a.txt", "He gave notice to quit.\nIt is the “Premises” here.\n")
    for opening, closing in (
        '""',
        "''",
        "“”",
        "„“",
        "«»",
        "»«",
        "‘’",
        "‚‘",
        "‹›",
        "「」",
        "＂＂",
        ('"', ""),
        ("« ", " »"),
    ):
        for screen in (f"{case.url}/search", "/search") if closing else (f"{case.url}/search",):
            assert marks(me.get(screen, q=f"{opening}notice to quit{closing}")) == ["notice to quit"]
    assert marks(me.get(f"{case.url}/search", q='"notice to quit"', case="on")) == ["notice to quit"]
    assert marks(me.get(f"{case.url}/search", q='gave "notice" to')) == ["gave notice to"]
    assert marks(me.get(f"{case.url}/search", q='the "Premises"')) == ["the “Premises”"]


def test_a_quoted_search_goes_on_with_the_same_phrase(me, case):
    case.agent.write("a.txt", "late rent\n" * 130)
    first = me.get(f"{case.url}/search", q='"late" rent')
    assert len(marks(first) + marks(me.get(following(first)))) == 130


@pytest.mark.settings(search_seconds=120)
def test_all_passages_can_be_seen_and_each_opens_marked_whole(me, case):
    for number in range(13):
        (case.root / f"{number}.txt").write_text(
            f"The deposit {number} was\nreturned on day {number}\nby deposit slip.\n"
        )
    first = me.get(f"{case.url}/search", q="When was the deposit returned?")
    hits = [link for page in (first, me.get(following(first))) for link in links(page) if "line=" in link]
    assert len(set(hits)) == 13
    assert me.get(hits[0]).text.count("data-marked") == 3


def test_all_cases_are_searched_but_none_that_is_not_open_to_the_person(me, owner, http, token_of):
    mine = case_of(owner, "Mine")
    trashed = case_of(owner, "Trashed")
    broken = case_of(owner, "Broken")
    theirs = case_of(Api(http, token_of("stranger")), "Theirs")
    for each in (mine, trashed, theirs):
        each.agent.write("a.txt", "a zebra\n" * 7)
    owner.ok("DELETE", f"/v1/cases/{trashed.id}")
    shutil.rmtree(broken.root)
    found = me.get("/search", q="zebra")
    assert "Names of files, lone sessions and the trash are not searched" in words(found)
    assert re.search(
        "through 2 cases. Broken This case could not be searched.* Mine More in this case", words(found)
    )
    assert {link.split("/")[2].partition("?")[0] for link in links(found) if "/cases/" in link} == {
        mine.id,
        broken.id,
    }


@pytest.mark.settings(search_seconds=1e-9)
def test_the_search_stops_in_time_and_goes_on_whatever_happens_to_the_cases(me, owner):
    cases = [case_of(owner, f"Matter {number}") for number in range(4)]
    for each in cases:
        each.agent.write("a.txt", "zebra\nzebra\n")
    page = me.get("/search", q="zebra")
    assert "0 of 4 cases searched so far. The search stopped to answer in time." in words(page)
    owner.ok("DELETE", f"/v1/cases/{cases[1].id}")
    case_of(owner, "Newer")
    hits = []
    while page:
        hits += [link for link in links(page) if "line=" in link]
        page = following(page) and me.get(following(page))
    assert sorted(hits) == sorted(
        f"{cases[at].url}?path=a.txt&line={line}" for at in (0, 2, 3) for line in (1, 2)
    )


def test_each_read_is_logged_under_its_own_case(store, owner):
    expected = []
    for name in ("a.txt", "b.txt"):
        agent = case_of(owner).agent
        agent.write(name, "zebra")
        expected.insert(0, ({"workspace": agent.session["workspace_id"]}, [name]))

    def search():
        trail = audit.start_trail(with_reads=True)
        search_cases(store, Caller(ensure_user(store, "owner")), "zebra")
        return trail.reads()

    assert contextvars.copy_context().run(search) == expected
