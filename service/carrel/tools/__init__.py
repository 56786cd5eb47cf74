"""The tools that an agent calls, such as `read_file` and `edit_file`.

A tool is an ordinary synchronous function, described by a `Tool`. REST, MCP, the providers' schemas and the
reference are all made from the list in `registry.py`.

To add a tool:

1. Copy one of the two examples at the top of `tool.py` into a module of this package.
2. List it in `registry.py`, whose docstring names the few other places to edit.

Access, threads, locks and waiting are dealt with before your function is called. You need not read that code.

The modules, by what they are for:

- Defining a tool: `tool.py`, `arguments.py`, `model_text.py`, `name_escapes.py` and `registry.py`.
- The tools: `list_tool.py`, `read_tool.py`, `search_tool.py`, `passages.py`, `history.py`, `change_tools.py` and
  `batch.py`. `former_names.py` is a rule that the changing ones share.
- What a model is sent: `schemas.py`, `provider_formats.py` and `model_answers.py`.
- Running calls in a server: `dispatcher.py`, `dispatched_call.py`, `threads.py` and `quick_reads.py`.
"""
