"""Adapts a script that is right for CPython, so that Monty runs it, and leads its lines back to the original's.

`rewrites.py` has what is changed. What the server's own Python cannot parse is left as it is, for Monty to judge.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from carrel.scripts import guest
from carrel.scripts.f_strings import MaskedCode, mask_fields, unmask_fields
from carrel.scripts.parse_script import parse
from carrel.scripts.rewrites import HELPERS, Rewriter


@dataclass(frozen=True)
class AdaptedScript:
    code: str
    original_lines: list[int] = field(default_factory=list)
    """For each of its statements, the line on which that began in the original. Empty if nothing was rewritten."""

    masked_code: str = ""
    """The same lines in a form that the server's Python can parse."""
    is_understood: bool = True
    """False if it could not be parsed, and so lacks the rewrites that it may need."""

    def original_line(self, line: int) -> int:
        if not self.original_lines:
            return line
        starts = (statement.lineno for statement in _statements(parse(self.masked_code)))
        pairs = zip(starts, self.original_lines, strict=False)
        return max((pair for pair in pairs if pair[0] <= line), default=(line, line))[1]


def adapt(code: str) -> AdaptedScript:
    try:
        try:
            return _adapt(code, MaskedCode(code, []))
        except (SyntaxError, ValueError):
            return _adapt(code, mask_fields(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return AdaptedScript(code, is_understood=False)


def _adapt(code: str, masked: MaskedCode) -> AdaptedScript:
    tree = parse(masked.code)
    fields = [parse(f"({source}\n)") for source in masked.fields]
    rewriter = Rewriter(tree, *fields)
    for root in (tree, *fields):
        rewriter.visit(root)
    if not rewriter.has_rewritten:
        return AdaptedScript(code)
    if rewriter.needs_helpers:
        tree.body.insert(0, ast.Import([ast.alias(guest.name_for("builtins_"), HELPERS)]))
    ast.fix_missing_locations(tree)
    rewritten = ast.unparse(tree)
    whole = unmask_fields(rewritten, list(map(ast.unparse, fields))) if fields else rewritten
    return AdaptedScript(whole, [statement.lineno for statement in _statements(tree)], rewritten)


def _statements(tree: ast.AST) -> Iterator[ast.stmt]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
