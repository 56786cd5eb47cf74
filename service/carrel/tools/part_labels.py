"""How a model is told that a match or a passage lies in a part of a mail or a ZIP."""

import re
from collections.abc import Mapping
from typing import Any

from carrel.tools.name_escapes import escape

_PAGE_OF_PART = re.compile(r", (page|sheet|slide|message) \d+$")


def part_label(hit: Mapping[str, Any]) -> str:
    """The path of a hit's part and its page there, as in `a.zip/b.pdf, page 2`."""
    page = _PAGE_OF_PART.search(hit["part"])
    return escape(hit["part_path"]) + (page[0] if page else "")
