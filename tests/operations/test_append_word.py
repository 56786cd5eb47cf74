"""Appending lists to a Word file that has never had one."""

import zipfile

import docx
from docx.opc.constants import RELATIONSHIP_TYPE


def test_a_file_without_lists_gets_one_part_for_all_the_new_ones(agent):
    document = docx.Document()
    document.add_paragraph("Plain.")
    links = document.part.rels
    del links[next(key for key in links if links[key].reltype == RELATIONSHIP_TYPE.NUMBERING)]
    document.save(agent.root / "a.docx")
    agent.call("write_file", path="a.docx", content="3. Three\n\n- Dot", mode="append")
    text = agent.call("read_file", path="a.docx")["content"]
    assert "\n3. Three" in text
    assert "\n- Dot" in text
    with zipfile.ZipFile(agent.root / "a.docx") as archive:
        assert archive.namelist().count("word/numbering.xml") == 1
