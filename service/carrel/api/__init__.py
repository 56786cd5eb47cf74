"""The REST interface: a module of routes for each subject, which `app.py` puts together.

A route parses its request, calls the core and renders the answer. It has no rules of its own. `http/routing.py`
explains how one is declared. The docstrings of routes and bodies are published in the OpenAPI document.
"""
