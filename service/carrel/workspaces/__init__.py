"""Workspaces: who may reach one, and how one is made, copied, filled, deleted and erased.

Start with `access.py`, which hands out the `Workspace` that every call on files goes through.
"""
