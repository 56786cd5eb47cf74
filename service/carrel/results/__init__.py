"""The types of Carrel's answers, which the server and the client share.

They are dictionaries with known keys. Their names and docstrings appear in the OpenAPI document, so what is meant
only for a reader of the source stands in comments.
"""
