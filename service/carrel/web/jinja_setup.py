"""Setting up Jinja, which renders `templates/`.

Every value is escaped unless it is `Markup`, which only `markdown.py` makes.
"""

from functools import cache
from typing import TYPE_CHECKING

from carrel.cases.sessions import title_of
from carrel.files.notes import without_marks
from carrel.web import human_text
from carrel.web.assets import asset_url
from carrel.web.plain_words import plain, plain_advice

if TYPE_CHECKING:
    from jinja2 import Environment


_FILTERS_IN_HUMAN_TEXT = (
    "counted",
    "days",
    "detail",
    "folder_of",
    "hint",
    "last_page",
    "name_of",
    "numbered",
    "packed",
    "size",
)


@cache
def templates() -> "Environment":
    """The one environment. It is made on first use, so a server whose page nobody opens never loads Jinja."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("carrel.web"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=asset_url)
    for name in _FILTERS_IN_HUMAN_TEXT:
        environment.filters[name] = getattr(human_text, name)
    environment.filters.update(
        plain=plain, plain_advice=plain_advice, title_of=title_of, without_marks=without_marks
    )
    return environment
