"""A Word file that Carrel made can be read as Markdown, revised, and written again."""

import random

import docx
from PIL import Image

REPORT = """\
---
author: Example LLP
lang: en-GB
paper: letter
---

Example LLP
12 Sample Street

# Report

The rent was ~~400~~ **425 a *year***,[^1] for 3 m<sup>2</sup>; see [below](#next-steps) or <https://example.com>.

3. Third
   - Nested
     1. Deeper

7. Seventh

   Goes on.

> Quoted
>
> - and listed

| Date | Amount |
| --- | --: |
| a \\| b<br>c | `1` |

<!-- pagebreak -->

## Next steps

```
x  = 1
```

Name: ________ 5 \\* 3

[^1]: Signed.

    In March.
"""


def source_of(agent, path):
    return agent.call("read_file", path=path, view="source")["content"]


def letters_of(path):
    """Each letter of a Word file with its formatting."""
    letters = []
    for paragraph in docx.Document(path).paragraphs:
        for run in paragraph.runs:
            formatting = (paragraph.style.name, run.bold, run.italic, run.font.strike, run.style.name)
            letters += [(letter, formatting) for letter in run.text if not letter.isspace()]
    return letters


def test_the_source_is_the_markdown_that_was_written(agent):
    agent.write("a.docx", REPORT)
    assert agent.call("read_file", path="a.docx")["has_source"]
    assert source_of(agent, "a.docx") == REPORT

    docx.Document(agent.root / "a.docx").save(agent.root / "a.docx")
    assert "has_source" not in agent.call("read_file", path="a.docx")
    assert agent.refused("read_file", path="a.docx", view="source")["code"] == "invalid_argument"


def test_writing_the_source_again_gives_the_same_letters_and_formatting(agent):
    pieces = [
        "a",
        "b c",
        " ",
        " ",
        "\n",
        "<br>",
        "*",
        "**",
        "~~",
        "_",
        "`",
        "\\",
        "1. ",
        "- ",
        "# ",
        "> ",
        "(",
        ")",
    ]
    pieces += [
        "[",
        "]",
        "!",
        ":",
        "&amp;",
        "&lt;b&gt;",
        "<b>",
        "</b>",
        "<i>",
        "</i>",
        "\\*",
        "\\_",
        "=",
        "合",
    ]
    chance = random.Random(1)
    paragraphs = ["".join(chance.choices(pieces, k=12)) for _ in range(300)]
    agent.write("a.docx", "\n\n".join(f"x {paragraph} y".replace("\n", "\nz") for paragraph in paragraphs))
    agent.write("b.docx", source_of(agent, "a.docx"))
    assert letters_of(agent.root / "b.docx") == letters_of(agent.root / "a.docx")


def test_a_picture_survives_a_revision_after_its_file_is_gone(agent):
    Image.new("RGB", (400, 100), "navy").save(agent.root / "logo.png", dpi=(200, 200))
    agent.write("out/a b.docx", "![Logo](logo.png)\n\nDraft")
    (agent.root / "logo.png").unlink()
    agent.write("out/a b.docx", source_of(agent, "out/a b.docx").replace("Draft", "Final"))
    document = docx.Document(agent.root / "out/a b.docx")
    assert document.paragraphs[-1].text == "Final"
    assert round(document.inline_shapes[0].width.inches, 2) == 2
