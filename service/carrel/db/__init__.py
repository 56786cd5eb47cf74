"""Carrel's own database, on SQLite or PostgreSQL. It holds who owns what, and what happened.

Start with `schema.py` for the tables, `database.py` for connections and transactions, and `rows.py` for typed rows.
"""
