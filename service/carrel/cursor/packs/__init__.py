"""Packs, which take chats to another machine. `packing.py` makes one, and `unpacking.py` puts one into a store.

`pack_file.py` is the format. An unpack is a migration: `plan.py` fills a journal, and `migration/` does the rest.
"""
