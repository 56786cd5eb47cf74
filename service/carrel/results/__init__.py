"""The types of Carrel's answers, which the server and the client share. There is a module for each subject.

They are dictionaries with known keys. Their names and docstrings appear in the OpenAPI document, so what is meant
only for a reader of the source stands in comments.
"""
