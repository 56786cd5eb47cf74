"""Cursor's files, and the rows and values in them. Which workspace lists which chat is in `layouts/`."""
