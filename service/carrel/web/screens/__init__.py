"""The screens of the web page: what each shows, and what its forms do.

A function under `@screen(PATH)` renders the page. Those under its `.action(NAME)` and `.change(NAME)` handle
the page's forms; see `web/screen.py`.
"""
