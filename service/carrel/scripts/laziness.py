"""Rewrites a generator expression for `next`, `any` and `all`, so that it stops where CPython's does.

Monty works one out whole. In `next(row for row in reader if row[0] == "Name")` that would use up the reader.
"""

import ast

_FOUND = "_carrel_found"
_ITEMS = "_carrel_items"


def first_that_decides(generator: ast.GeneratorExp, function: str, until: ast.expr) -> ast.ListComp:
    """A list of the one value that decides the function's result, or an empty one.

    It stays a comprehension, so its names keep their scopes. For `next(value for x in items if test)` it is:

        [found[0] for found, source in [([], items)]
                  for x in until(found, source) if not found if test if not found.append(value)]
    """
    found = ast.Name(_FOUND)
    loops = generator.generators
    start = ast.Tuple([ast.List([]), loops[0].iter])
    setup = ast.comprehension(ast.Tuple([found, ast.Name(_ITEMS)]), ast.List([start]), [], is_async=0)
    loops[0].iter = ast.Name(_ITEMS)
    for loop in loops:
        loop.iter = ast.Call(until, [found, loop.iter], [])
        loop.ifs.insert(0, _negated(found))
    value = generator.elt
    if function != "next":
        loops[-1].ifs.append(value if function == "any" else _negated(value))
        value = ast.Constant(function == "any")
    loops[-1].ifs.append(_negated(ast.Call(ast.Attribute(found, "append"), [value], [])))
    return ast.ListComp(ast.Subscript(found, ast.Constant(0)), [setup, *loops])


def _negated(node: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), node)
