"""Rewrites a generator function, which Monty lacks, into one that gathers its values when it is called."""

import ast

_GATHERED = "_carrel_gathered"
_ERROR = "_carrel_error"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def is_generator(node: ast.AST) -> bool:
    """Whether a function has a `yield` of its own."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(child, _SCOPES) and is_generator(child):
            return True
    return False


def gather(function: ast.FunctionDef, new_gatherer: ast.expr, *, defers_errors: bool) -> None:
    """Change the function in place. A `yield` whose value is used stays, and so Monty refuses it.

    With `defers_errors`, an error waits until the values before it are used, as a script that catches it expects.
    It then loses its own line.
    """
    body: list[ast.stmt] = [_Statements().visit(statement) for statement in function.body]
    if defers_errors:
        deferral = ast.Return(_call("values", ast.Name(_ERROR)))
        body = [ast.Try(body, [ast.ExceptHandler(ast.Name("Exception"), _ERROR, [deferral])], [], [])]
    start = ast.Assign([ast.Name(_GATHERED, ast.Store())], new_gatherer)
    function.body = [start, *body, ast.Return(_call("values"))]


class _Statements(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Expr(ast.Yield(value)):
                node.value = _call("add", value or ast.Constant(None))
            case ast.Expr(ast.YieldFrom(values)):
                node.value = _call("add_all", values)
            case ast.Return(result):  # which is worked out, though no loop sees it
                both = ast.Tuple([result or ast.Constant(None), _call("values")])
                node.value = ast.Subscript(both, ast.Constant(1))
            case _ if not isinstance(node, _SCOPES):
                super().generic_visit(node)
        return node


def _call(method: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(_GATHERED), method), list(arguments), [])
