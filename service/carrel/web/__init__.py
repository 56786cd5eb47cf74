"""The web page: HTML that the server renders, with forms that post back to it.

`screen.py` takes every request through the same steps, and `screens/` has a module for each subject. The
templates are in `templates/`, and the styles and scripts in `static/`.
"""
