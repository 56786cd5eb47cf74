"""What a reader knows of some lines beyond their text, such as a sheet's row numbers or a paragraph's tracked changes.

A reader writes such lines within `TextWriter.structured`, and the web page gets them from `DocumentText.structures`.
A structure is kept beside the text, so nothing that is typed in a document can pass for one.
"""

from typing import Any, Literal, NamedTuple

StructureKind = Literal["grid", "bullet", "notes", "redline", "change", "comment", "part"]
"""The kinds, and the `facts` that each has.

- `grid`: a sheet's rows. `columns` has the number of the column at each place in a line. Each of `runs` is a line,
  counted from the first, the row that it holds, and how many rows follow it line by line. All count from 0.
- `bullet`: an item of a slide's list. `depth` counts from 0, and one that `is_numbered` has its number in its text.
- `notes`: a slide's speaker's notes.
- `redline`: a paragraph or a table's row with tracked changes or comments. `cells` has the `Piece`s of each cell,
  and `is_row` tells which it is.
- `change`: the line that lists the changes of the line `anchor`.
- `comment`: a comment on the line `anchor`, with its `id`, `author`, `day` and `text`.
- `part`: the line that names the part at `path`.
"""


class Structure(NamedTuple):
    """Some lines that belong together."""

    first_line: int
    last_line: int
    kind: StructureKind
    facts: dict[str, Any]


class Piece(NamedTuple):
    """A stretch of a redline."""

    text: str
    kind: str = ""
    """That of its tracked change, if it is in one. With `comment` it is the place of the comment whose id is `text`."""
    author: str = ""
