"""No screen and no refusal shows an internal id, or markup that is meant for programs."""

import re
from types import SimpleNamespace

import pytest

from carrel.web.plain_words import plain, plain_advice
from tests.documents import makers, samples
from tests.web.test_guards import addresses
from tests.web.visitor import links, words

FOR_PROGRAMS = re.compile(
    r"\b[a-z]+_\d{13}_[0-9a-f]{8}|`|carrel\[|\b[a-z]+_(?:id|files?|number|text|bytes|days)\b"
)
NO_PAGES = ("/docs", "/static", "/download", "/view?", "/export")
MIGRATION = "migration_1766650000000_3f9c2a71"


def faults_in(response):
    """What an agent sent, and the settings that are made for one, are shown as they are."""
    if "text/html" not in response.headers.get("content-type", ""):
        return []
    text = re.sub(r'<details class="aside">.*?</details>|<pre.*?</pre>', "", response.text, flags=re.DOTALL)
    found = FOR_PROGRAMS.finditer(words(SimpleNamespace(text=text)))
    return [(response.url.path, each.string[max(each.start() - 40, 0) : each.end() + 20]) for each in found]


@pytest.mark.slow
def test_no_screen_that_a_link_leads_to_shows_an_id_or_markup(visitor, user):
    admin, member = user("admin"), user("member")
    case = admin.case()
    admin.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    agent = member.session(case_id=case["id"], external_id="first")
    for template_file in agent.root.rglob("*.md"):  # a file's own backticks are no fault
        template_file.unlink()
    agent.write("a.txt", "a")
    agent.raw("PUT", "scan.pdf", content=samples.pdf(None))
    agent.raw(
        "PUT", "scan.eml", content=makers.mail("See the scan.", {"a.pdf": samples.pdf(None)}).as_bytes()
    )
    admin.ok("POST", f"{agent.workspace}/checkpoints", {})
    member.ok("DELETE", member.session(external_id="second").url)
    lone = member.session(external_id="third")
    member.ok("PUT", f"{agent.workspace}/references/lent", {"workspace_id": lone.session["workspace_id"]})
    admin.ok("DELETE", "/v1/users/member")
    me, base = visitor("admin"), f"/cases/{case['id']}"
    waiting = [
        "/",
        f"{base}?path=scan.pdf&line=1",
        f"{base}?path=scan.eml",
        f"{base}/search?q=rent",
        f"{base}/search?q=when%3F",
    ]
    seen, faults = set(), []
    while waiting:
        address = waiting.pop(0)
        kind = (
            re.sub(r"=[^&]*", "", address) if "scan" not in address and "search" not in address else address
        )
        if kind not in seen and not any(each in address for each in NO_PAGES):
            seen.add(kind)
            response = me.get(address)
            assert response.status_code < 500, address
            faults += faults_in(response)
            waiting += links(response)
    assert len(seen) > 30
    assert not faults, "\n".join(map(str, faults))
    assert "first" in me.reads(f"{base}/sessions")


@pytest.mark.slow
def test_no_refusal_of_any_form_shows_an_id_or_markup(visitor, user):
    admin = user("admin")
    made = admin.case()
    case = SimpleNamespace(id=made["id"], agent=admin.session(case_id=made["id"]))
    me = visitor("admin")
    stale = dict.fromkeys(("id", "token", "session", "checkpoint"), "case_1766650000000_3f9c2a71b0de")
    typed = ("name", "title", "heir", "folder", "other", "files")
    query = f"?path=no/such&name=nobody&of={made['workspace_id']}&from={made['workspace_id']}"
    form_token, faults, refusals = me.form_token, [], 0
    for _, url, actions in addresses(case, admin.session()):
        if url.startswith("/oauth"):  # a faulty request there is explained to the application's maker
            continue
        for do in set(actions) - {"sign-out"} - ({"delete"} if url.endswith("/settings") else set()):
            for text in ("", "a:" * 300):
                form = {"do": do, "form_token": form_token, **stale, **dict.fromkeys(typed, text)}
                response = me.http.post(url + query, data=form, follow_redirects=False)
                assert response.status_code != 500, (url, do)
                refusals += response.status_code >= 400
                faults += faults_in(response)
    assert refusals > 60
    assert faults == []


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (f"{MIGRATION} cannot be undone.", "That move or copy cannot be undone."),
        (f"There is no migration '{MIGRATION}'.", "There is no such move or copy."),
        (f"A later move ({MIGRATION}) is in the way.", "A later move is in the way."),
        ("It is in the case case_1766650000000_3f9c2a71b0de.", "It is in that case."),
        ("Carrel's `name` for 'a `b`.txt' is the user's.", "Carrel's name for 'a `b`.txt' is the user's."),
    ],
)
def test_ids_and_backticks_go_but_the_users_own_text_stays(said, shown):
    assert plain(said) == shown


@pytest.mark.parametrize(
    "name",
    [
        "invoice_123_202401151230",
        "case_1766650000000_3f9c2a71b0de",
        'plans, which view="image" shows',
        "scans, which only `carrel[ocr]` reads",
        "it's (case_1766650000000_3f9c2a71b0de)",
    ],
)
def test_a_file_is_called_by_its_name_whatever_that_looks_like(name):
    said = f"{name!r} does not exist."
    assert plain(said) == plain_advice(said) == said


def test_a_name_without_quotation_marks_is_no_id_either():
    for name in ("scan_7_202401151230", "a/case_7_202401151230", "case_7_202401151230.png"):
        assert plain(f"The image {name} cannot be read.") == f"The image {name} cannot be read."


def test_a_documents_own_words_are_never_reworded(me, case):
    sentence = "Scans, which only `carrel[ocr]` reads, are zebras."
    (case.root / "a.eml").write_bytes(makers.mail(sentence, {}).as_bytes())
    assert sentence in me.reads(case.url, path="a.eml")
    assert "which only `carrel[ocr]` reads" in me.reads(f"{case.url}/search", q="zebras")


def test_advice_about_arguments_and_tools_is_left_out():
    hint = "Open 'my_file. x=1.txt'. Leave `view` out. Use write_file. Try again."
    assert plain_advice(hint) == "Open 'my_file. x=1.txt'. Try again."
