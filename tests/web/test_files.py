import io
import os
import re
import zipfile

import pytest

from tests.support.api import snapshot
from tests.web.showcase import png
from tests.web.visitor import field, links, words


def listed(response):
    return re.findall(r'class="stretched" href="[^"]*">([^<]*)<', response.text)


def test_a_folder_lists_folders_first_and_numbers_in_order_a_page_at_a_time(me, case):
    (case.root / "final/zeta").mkdir()
    names = [f"{'Ee'[number % 2]}xhibit {number}.txt" for number in range(150)]
    for name in names:
        (case.root / "final" / name).touch()
    first, second = (listed(me.get(case.url, path="final", page=page)) for page in (1, 2))
    assert (len(first), first + second) == (100, ["zeta", *names])
    far_down = me.get(case.url, path="final/exhibit 149.txt").text
    assert re.search(r'title="exhibit 149.txt" aria-current="page"', far_down)


@pytest.mark.parametrize(
    "name",
    ["100%.txt", "a%2Fb.txt", "#1 [draft]&x=+.md", "line\nbreak", "back\\slash", os.fsdecode(b"caf\xe9")],
)
def test_an_odd_name_opens_downloads_and_is_renamed(me, case, name):
    (case.root / "final" / name).write_text("its text")
    [address] = {link for link in links(me.get(case.url, path="final")) if "?path=final/" in link}
    assert "its text" in me.reads(address)
    assert me.get(address.replace("?", "/download?")).text == "its text"
    me.does(address, "rename", name="plain.txt")
    assert os.listdir(case.root / "final") == ["plain.txt"]


def test_folders_are_made_moved_zipped_and_deleted(me, case):
    me.does(f"{case.url}?path=drafts", "new-folder", name="Brief")
    case.agent.write("drafts/Brief/a.txt", "a")
    me.does(f"{case.url}?path=drafts/Brief", "rename", name="Reply")
    me.does(f"{case.url}?path=drafts/Reply", "move", picked="drafts/Reply", folder="final")
    with zipfile.ZipFile(io.BytesIO(me.get(f"{case.url}/download", path="final/Reply").content)) as archive:
        assert [archive.read(name) for name in archive.namelist() if name.endswith("a.txt")] == [b"a"]
    assert "History can bring it back" in words(me.does(f"{case.url}?path=final/Reply", "delete"))
    assert os.listdir(case.root / "final") == os.listdir(case.root / "drafts") == []


REFUSED = [
    ("new-folder", "a/b", "cannot hold a slash"),
    ("new-folder", "..", "not a name"),
    ("new-folder", "CON", "CON"),
    ("new-file", "what?", "what?"),
    ("rename", "final", "exists already. Nothing was changed. Choose another name."),
]


def test_a_refused_name_stays_in_its_open_form_with_the_reason(me, case):
    for do, name, said in REFUSED:
        before = snapshot(case.root)
        refused = me.post(f"{case.url}?path=drafts", do, name=name)
        [dialog] = re.findall(r"<dialog[^>]*data-refused.*?</dialog>", refused.text, re.DOTALL)
        assert 400 <= refused.status_code < 500
        assert f'value="{name}"' in dialog
        assert said in words(refused)
        assert snapshot(case.root) == before


def test_a_link_that_leads_out_is_not_followed_and_can_be_deleted(me, case, tmp_path):
    (tmp_path / "outside.txt").write_text("private words")
    (case.root / "out").symlink_to(tmp_path / "outside.txt")
    for screen in ("", "/download", "/view", "/edit"):
        assert "private words" not in me.get(case.url + screen, path="out").text
    me.does(f"{case.url}?path=out", "delete")
    assert (os.path.lexists(case.root / "out"), (tmp_path / "outside.txt").exists()) == (False, True)


SERVED = [
    ("a.png", png(2, 2), "image/png", "inline"),
    ("a.pdf", b"%PDF-1.4", "application/pdf", "inline"),
    ("a.svg", b"<svg/>", "image/svg+xml", "attachment"),
    ("a.html", b"<script></script>", "application/octet-stream", "attachment"),
    ("page.png", b"<script></script>", "application/octet-stream", "attachment"),
]


def test_only_real_images_and_pdfs_are_served_for_showing(me, case):
    for name, content, media_type, shown in SERVED:
        assert me.upload(case.url, name, content).status_code == 200
        headers = me.get(f"{case.url}/view", path=name).headers
        assert (headers["content-type"], headers["content-disposition"].split(";")[0]) == (media_type, shown)
        assert headers["x-content-type-options"] == "nosniff"


def test_an_earlier_version_is_shown_as_what_it_was(me, case):
    for name, content, media_type, shown in SERVED:
        version = me.upload(case.url, name, content).json()["version"]
        case.agent.raw("PUT", name, content=b"plain text")
        answer = me.get(f"{case.url}/view", path=name, version=version)
        assert (answer.content, answer.headers["content-type"]) == (content, media_type)
        assert answer.headers["content-disposition"].startswith(shown)


def test_a_file_that_the_browser_has_already_keeps_its_headers(me, case):
    for name, content, _, _ in SERVED:
        me.upload(case.url, name, content)
        first = me.get(f"{case.url}/view", path=name)
        again = me.http.get(
            first.url, headers={**first.request.headers, "If-None-Match": first.headers["etag"]}
        )
        assert again.status_code == 304
        for header in ("content-security-policy", "content-disposition"):
            assert again.headers[header] == first.headers[header]


@pytest.mark.settings(max_upload_bytes=2 << 20)
def test_a_refused_upload_leaves_nothing(me, case):
    before = snapshot(case.root)
    assert me.upload(case.url, "big.bin", iter([bytes(1 << 20)] * 3)).json()["code"] == "too_large"
    assert me.upload(case.url, "README.md", b"other", {"If-None-Match": "*"}).status_code == 412
    assert me.upload(case.url, "../out", b"a").json()["code"] == "outside_workspace"
    assert snapshot(case.root) == before


def test_a_missing_file_leads_to_its_history_which_brings_it_back(me, case):
    case.agent.write("a.txt", "kept")
    case.agent.call("delete_file", path="a.txt")
    missing = me.get(case.url, path="a.txt")
    history = me.get(next(link for link in links(missing) if "history?path" in link))
    question = me.get(next(link for link in links(history) if "/take-back" in link))
    me.does(str(question.url), "take-back", seal=field(question, "seal"))
    assert (missing.status_code, case.agent.read("a.txt")) == (404, "kept")


def test_a_renamed_notes_folder_is_renamed_back_but_never_over_new_notes(me, case):
    case.agent.write("Notes/a.md", "body", description="About it")
    me.does(f"{case.url}?path=Notes", "rename", name="Old")
    me.does(f"{case.url}?path=Old", "rename", name="Notes")
    assert (os.listdir(case.root / "Notes"), (case.root / "Old").exists()) == (["a.md"], False)
    me.does(f"{case.url}?path=Notes", "rename", name="Old")
    case.agent.write("Notes/b.md", "new")
    assert me.post(f"{case.url}?path=Old", "rename", name="Notes").status_code == 409
    assert os.listdir(case.root / "Notes") == ["b.md"]


def test_a_derived_description_loses_only_what_is_a_mark(case):
    kept = ["__init__.py", "2 * 3 * 4", "2*3*4", "*.py,*.txt", "src/**/a/**/b", "rows[0](x)", "a_b and c_d"]
    plain = {
        "`__init__.py` and `*args*`": "__init__.py and *args*",
        "**Late, *very* late** (_or so_)": "Late, very late (or so)",
        f"See [the lease](https://example.com/{'a' * 300}) first": "See the lease first",
        f"**{'word ' * 60}end**": "word " * 39 + "word…",
    }
    for line, description in (dict(zip(kept, kept, strict=True)) | plain).items():
        case.agent.write("Notes/a.md", line)
        assert case.agent.read("Notes/a.md") == f"_Description: {description}_\n\n{line}"
        case.agent.call("delete_file", path="Notes/a.md")


def test_a_description_shows_no_markdown_marks(me, case):
    case.agent.write(
        "Notes/a.md", "**Finding:** the `notice` was *late*, see [the lease](a.pdf) and 2 * 3 * 4"
    )
    plain = "Finding: the notice was late, see the lease and 2 * 3 * 4"
    assert case.agent.read("Notes/a.md").startswith(f"_Description: {plain}_")
    case.agent.write("Notes/b.md", "body", description="**Stored** earlier")
    assert "Stored earlier" in me.reads(case.url)
    assert "**" not in me.get(case.url, path="Notes/b.md").text
