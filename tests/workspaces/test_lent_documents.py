"""Documents in a reference are converted and read without leaving anything with the borrower."""

import io

import pytest
from PIL import Image

from carrel.documents.cache_folders import folder_of
from carrel.documents.limits import cache_folder
from tests.support.api import snapshot


@pytest.fixture
def firm(owner, agent):
    firm = owner.session()
    body = {"workspace_id": firm.session["workspace_id"]}
    owner.ok("PUT", f"{agent.workspace}/references/firm", body)
    return firm


def test_a_page_of_a_lent_pdf_is_copied_as_a_picture(agent, firm):
    red, blue = (Image.new("RGB", (90, 90), colour) for colour in ("red", "blue"))
    red.save(firm.root / "a.pdf", save_all=True, append_images=[blue])
    agent.call("copy_file", source="firm:a.pdf/2.jpg", destination="page.jpg")
    picture = Image.open(io.BytesIO((agent.root / "page.jpg").read_bytes()))
    assert picture.format == "JPEG"
    assert picture.getpixel((40, 40)) == pytest.approx((0, 0, 255), abs=12)
    assert (
        "no page 3" in agent.refused("copy_file", source="firm:a.pdf/3.jpg", destination="no.jpg")["detail"]
    )
    assert not (agent.root / "no.jpg").exists()


@pytest.mark.slow
def test_a_script_that_reads_and_converts_lent_documents_caches_nothing_with_the_borrower(agent, firm, store):
    firm.write("a.docx", "The deposit was returned.")
    firm.write("b.xlsx", "name,sum\ndeposit,7\n")
    code = """
copy_file('firm:a.docx', 'a.pdf')
copy_file('firm:b.xlsx', 'b.csv')
print(read_text('firm:a.docx'), read_text('firm:b.xlsx'), read_table('firm:b.xlsx'), read_text('b.csv'))
"""
    # The copies of a real run would be the borrower's own files, whose text it may cache.
    assert agent.call("run_script", code=code, dry_run=True)["output"].count("deposit") == 4
    cache = cache_folder(store.settings)
    holding = [cache / path for path, data in snapshot(cache).items() if data and b"deposit" in data]
    assert {str(path.parent) for path in holding} == {folder_of(str(cache), str(firm.root))}


def test_glob_and_shutil_take_a_references_name_for_a_folder(agent, firm, owner):
    for path in ("a.csv", "b.txt", "old/c.csv"):
        firm.write(path, "text")
    (agent.root / "notes:d.csv").write_text("its own")
    expected = {
        "firm:*.csv": ["firm:a.csv"],
        "firm:/*.csv": ["firm:/a.csv"],
        "firm:**/*.csv": ["firm:a.csv", "firm:old/c.csv"],
        "firm:o*/*": ["firm:old/c.csv"],
        "firm:b.txt": ["firm:b.txt"],
        "notes:*": ["notes:d.csv"],
    }
    code = f"import glob\n{{pattern: glob.glob(pattern, recursive=True) for pattern in {list(expected)}}}"
    assert agent.call("run_script", code=code)["output"] == str(expected)

    agent.call("run_script", code="import os, shutil\nos.mkdir('in')\nshutil.copy('firm:a.csv', 'in')")
    assert snapshot(agent.root / "in") == {"a.csv": b"text"}

    owner.ok("DELETE", f"/v1/sessions/{firm.session['id']}")
    assert "has ended" in agent.refused("run_script", code="import glob\nglob.glob('firm:*')")["detail"]
