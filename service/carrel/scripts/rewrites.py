"""Each piece of common Python that Monty lacks, and what it is rewritten to. `adapt.py` applies them.

Most rewrites turn a call into one of `guest/builtins_.py`, which runs in the sandbox too.
"""

import ast
from collections.abc import Iterator
from itertools import chain

from carrel.scripts import generators, guest, laziness
from carrel.scripts.parse_script import parse

HELPERS = "_carrel"
"""The name under which a rewritten script imports `guest/builtins_.py`."""
_FUNCTIONS = {"sorted": "sorted_", "map": "map_", "exit": "exit_", "quit": "exit_"}
_FUNCTIONS_WITH_KEYWORD = {
    ("min", "key"): "min_",
    ("max", "key"): "max_",
    ("print", "file"): "print_",
    ("open", "encoding"): "open_",
    ("open", "errors"): "open_",
}
_METHODS = {
    "is_relative_to",
    "isocalendar",
    "read_text",
    "relative_to",
    "sort",
    "strptime",
    "touch",
    "translate",
    "writelines",
}
_METHODS_WITH_ENCODING = {"write_text", "open"}
_METHODS_AS_VALUES = {
    "get",
    "index",
    "count",
    "match",
    "search",
    "fullmatch",
    "format",
    "join",
    "find",
    "startswith",
    "endswith",
}
_OPERATORS = {
    "__getitem__": "lambda key: owner[key]",
    "__contains__": "lambda item: item in owner",
    "__eq__": "lambda other: owner == other",
    "__ne__": "lambda other: owner != other",
}
_TAKING_A_KEY = {"sorted", "sort", "min", "max", "nlargest", "nsmallest", "groupby"}
_LAZY_FUNCTIONS = {"enumerate", "reversed", "zip"}
_TAKING_LINES = {"enumerate", "filter", "list", "map", "max", "min", "set", "sorted", "tuple", "zip"}
_WITHIN_EMAIL = ("email.policy", "email.utils", "email.parser")
"""One stand-in has the names of all these."""
_WRITERS = {
    "write_file",
    "write_table",
    "set_cells",
    "copy_file",
    "move_file",
    "delete_file",
    "create_directory",
}
_ATTRIBUTES = {
    "sys.exit": f"{HELPERS}.exit_",
    "sys.stdout.write": f"{HELPERS}.write_out",
    "sys.stderr.write": f"{HELPERS}.write_out",
    "str.maketrans": f"{HELPERS}.maketrans",
    **dict.fromkeys(_WITHIN_EMAIL, "email"),
    "collections.OrderedDict": "dict",
    "dataclasses.asdict": f"{HELPERS}.asdict",
    "datetime.UTC": "datetime.timezone.utc",
    "pathlib.PurePath": "pathlib.Path",
    "pathlib.PurePosixPath": "pathlib.Path",
}
_NAMES = {"IOError": "OSError", "UnicodeError": "UnicodeDecodeError"}
_IMPORTED_NAMES = {
    "collections.OrderedDict": "dict",
    "pathlib.PurePath": f"{HELPERS}.Path",
    "pathlib.PurePosixPath": f"{HELPERS}.Path",
    "dataclasses.asdict": f"{HELPERS}.asdict",
    "__future__.annotations": "None",
}


class Rewriter(ast.NodeTransformer):
    """Rewrites the trees of one script in place. They are its module, and the fields of its f-strings."""

    def __init__(self, *trees: ast.Module) -> None:
        self.has_rewritten = False
        self.needs_helpers = False
        self._own_functions: set[str] = set()
        self._own_names: set[str] = set()
        """What the script defines itself, and so is not rewritten."""
        self._opens_files = False
        self._catches_errors = False
        for node in chain.from_iterable(map(ast.walk, trees)):
            if _is_open_call(node):
                self._opens_files = True
            elif isinstance(node, ast.ExceptHandler):
                self._catches_errors = True
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                self._own_functions.add(node.name)
                self._own_names.add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._own_names.add(node.id)
            elif isinstance(node, ast.arg):
                self._own_names.add(node.arg)
            elif isinstance(node, ast.ImportFrom) and node.module != "sys":
                self._own_names.update(alias.asname or alias.name for alias in node.names)

    def visit_Module(self, node: ast.Module) -> ast.AST:
        """A last line that only writes is not echoed. The reply names what has changed."""
        match node.body:
            case [*_, ast.Expr(ast.Call(ast.Name(name)))] if name in _WRITERS - self._own_names:
                node.body.append(ast.copy_location(ast.Expr(ast.Constant(None)), node.body[-1]))
                self.has_rewritten = True
        return self.generic_visit(node)

    # Imports

    def visit_Import(self, node: ast.Import) -> ast.AST:
        for alias in node.names:
            if alias.name in _WITHIN_EMAIL:
                alias.name = "email"
            if alias.name in guest.MODULES:
                alias.asname = alias.asname or alias.name
                alias.name = guest.name_for(alias.name)
                self.has_rewritten = True
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        statements: list[ast.stmt] = [node]
        if node.module in _WITHIN_EMAIL:
            node.module = "email"
        for alias in list(node.names):
            if f"{node.module}.{alias.name}" in _WITHIN_EMAIL:
                node.names.remove(alias)
                whole = ast.alias(guest.name_for("email"), alias.asname or alias.name)
                statements.append(ast.copy_location(ast.Import([whole]), node))
        if node.module in guest.MODULES:
            node.module = guest.name_for(node.module)
            self.has_rewritten = True
        for alias in list(node.names):
            if stand_in := _IMPORTED_NAMES.get(f"{node.module}.{alias.name}"):
                node.names.remove(alias)
                target = ast.Name(alias.asname or alias.name, ast.Store())
                statements.append(ast.copy_location(ast.Assign([target], self._expression(stand_in)), node))
        return statements if node.names else statements[1:]

    # Statements

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        if generators.is_generator(node):
            generators.gather(node, self._helper_call("Gathered", [], []), defers_errors=self._catches_errors)
        return node

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        self.generic_visit(node)
        self.has_rewritten = True
        return [ast.copy_location(statement, node) for statement in self._deletions(node.targets)]

    def _deletions(self, targets: list[ast.expr]) -> Iterator[ast.stmt]:
        for target in targets:
            match target:
                case ast.Tuple(inner) | ast.List(inner):
                    yield from self._deletions(inner)
                case ast.Name():
                    yield ast.Assign([target], ast.Constant(None))
                case ast.Subscript(_, ast.Slice()):
                    yield ast.Assign([target], ast.List([], ast.Load()))
                case ast.Subscript(container, key):
                    yield ast.Expr(self._helper_call("delete", [container, key], []))
                case _:  # nothing stands in for deleting an attribute, so Monty refuses it
                    yield ast.Delete([target])

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        node.iter = self._step_by_step(node.iter)
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self.generic_visit(node)
        match node.exc:
            case ast.Name("SystemExit"):
                return ast.copy_location(ast.Expr(self._helper_call("exit_", [], [])), node)
            case ast.Call(ast.Name("SystemExit"), arguments):
                return ast.copy_location(ast.Expr(self._helper_call("exit_", arguments, [])), node)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        is_lazy = isinstance(node.value, ast.Call) and self._builtin_name(node.value) in _LAZY_FUNCTIONS
        if is_lazy or isinstance(node.value, ast.GeneratorExp):
            node.value = self._as_iterator(node.value)
        return node

    # Expressions

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in _NAMES and node.id not in self._own_names:
            return self._expression(_NAMES[node.id])
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if stand_in := _ATTRIBUTES.get(_dotted_name(node)):
            return self._expression(stand_in)
        self.generic_visit(node)
        if node.attr == "parents" and isinstance(node.ctx, ast.Load):
            return self._helper_call("parents", [node.value], [])
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if self._opens_files and self._builtin_name(node) in _TAKING_LINES:
            node.args = list(map(self._loaded, node.args))
        self.generic_visit(node)
        called = _dotted_name(node.func).rpartition(".")[2]
        if called == "timedelta" and called not in self._own_functions:
            return self._helper_call("timedelta_", node.args, node.keywords)
        takes_a_key = called in _TAKING_A_KEY
        for keyword in node.keywords:
            if takes_a_key and keyword.arg == "key":
                keyword.value = self._as_function(keyword.value)
        if name := self._builtin_name(node):
            return self._builtin_call(node, name)
        if isinstance(node.func, ast.Attribute) and node.func.attr not in self._own_functions:
            return self._method_call(node, node.func)
        return node

    def _builtin_name(self, node: ast.Call) -> str | None:
        if isinstance(node.func, ast.Name) and node.func.id not in self._own_names:
            return node.func.id
        return None

    def _builtin_call(self, node: ast.Call, name: str) -> ast.AST:
        if name in ("map", "filter") and node.args:
            node.args[0] = self._as_function(node.args[0])
        if name in ("next", "any", "all") and node.args and isinstance(node.args[0], ast.GeneratorExp):
            for loop in node.args[0].generators:
                loop.iter = self._step_by_step(loop.iter)
            node.args[0] = laziness.first_that_decides(
                node.args[0], name, self._expression(f"{HELPERS}.until")
            )
        if name == "next" and node.args and isinstance(node.args[0], ast.ListComp | ast.Call):
            node.args[0] = self._as_iterator(node.args[0])
        if name in _FUNCTIONS:
            return self._helper_call(_FUNCTIONS[name], node.args, node.keywords)
        for keyword in node.keywords:
            if helper := _FUNCTIONS_WITH_KEYWORD.get((name, keyword.arg or "")):
                return self._helper_call(helper, node.args, node.keywords)
        return node

    def _method_call(self, node: ast.Call, method: ast.Attribute) -> ast.AST:
        names_encoding = any(keyword.arg in ("encoding", "errors") for keyword in node.keywords)
        if method.attr == "utcnow":  # the sandbox's clock is in UTC
            self.has_rewritten = True
            method.attr = "now"
        if method.attr in _METHODS or (method.attr in _METHODS_WITH_ENCODING and names_encoding):
            return self._helper_call(f"method_{method.attr}", [method.value, *node.args], node.keywords)
        return node

    def _as_function(self, node: ast.expr) -> ast.expr:
        """Monty has no methods as values, such as `str.lower` or `totals.get`. A lambda calls one in their place."""
        if not isinstance(node, ast.Attribute):
            return node
        if node.attr == "__len__":
            return self._expression("lambda items: len(items)")
        if node.attr in _OPERATORS:
            return ast.Call(self._expression(f"lambda owner: {_OPERATORS[node.attr]}"), [node.value], [])
        if _dotted_name(node) == f"str.{node.attr}":
            return self._expression(f"lambda text, *rest: text.{node.attr}(*rest)")
        if node.attr in _METHODS_AS_VALUES:
            bind = self._expression(f"lambda owner: lambda *values: owner.{node.attr}(*values)")
            return ast.Call(bind, [node.value], [])
        return node

    def _loaded(self, node: ast.expr) -> ast.expr:
        may_be_a_file = isinstance(node, ast.Name) or _is_open_call(node)
        return self._helper_call("loaded", [node], []) if may_be_a_file else node

    def _as_iterator(self, node: ast.expr) -> ast.expr:
        """Monty makes a list of a generator expression, and of `zip` and its like."""
        return self._helper_call("iter_", [node], [])

    def _step_by_step(self, node: ast.expr) -> ast.expr:
        """What a loop runs over. It may end early, or change a list, so `enumerate` and `zip` must not run ahead."""
        if not isinstance(node, ast.Call):
            return node
        name = self._builtin_name(node)
        if name == "enumerate" or (name == "zip" and not node.keywords):
            return self._helper_call(f"{name}_", list(map(self._step_by_step, node.args)), node.keywords)
        return node

    def _helper_call(self, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> ast.Call:
        return ast.Call(self._expression(f"{HELPERS}.{name}"), arguments, keywords)

    def _expression(self, source: str) -> ast.expr:
        self.has_rewritten = True
        if source.startswith(HELPERS):
            self.needs_helpers = True
        statement = parse(source).body[0]
        assert isinstance(statement, ast.Expr)
        return statement.value


def _is_open_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and _dotted_name(node.func).rpartition(".")[2] == "open"


def _dotted_name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
