"""Markdown's syntax tree, from markdown-it: CommonMark, with tables, strike-through, footnotes and bare links."""

from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.gfm_autolink import gfm_autolink_plugin

from carrel.errors import CarrelError

MOST_LEVELS = 9
"""Of lists and quotes within each other. Word's lists have no more."""


def syntax_tree(text: str) -> SyntaxTreeNode:
    return SyntaxTreeNode(_parser().parse(text))


def too_deep(node: SyntaxTreeNode) -> CarrelError:
    detail = (
        f"Line {line_of(node)} lies within more than {MOST_LEVELS} lists and quotes. Nothing was changed."
    )
    return CarrelError("too_large", detail, "Use fewer levels.")


def line_of(node: SyntaxTreeNode) -> int:
    """The line on which a block starts, from 1."""
    return node.map[0] + 1 if node.map else 1


@cache
def _parser() -> MarkdownIt:
    # Past `maxNesting` it drops text without a word, so that lies far beyond the depth that is refused.
    options = {"maxNesting": 100, "inline_definitions": True, "store_labels": True}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    parser.disable("text_join")  # so that an escaped mark stays apart from a typed one
    parser.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    parser.use(gfm_autolink_plugin)
    parser.block.ruler.at("html_block", _comment_block, {"alt": ["paragraph", "reference", "blockquote"]})
    return parser


def _comment_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Take only a comment as a block of HTML. Any other tag would switch Markdown off for the lines after it."""
    is_comment = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
    return is_comment and html_block(state, start, end, silent)
