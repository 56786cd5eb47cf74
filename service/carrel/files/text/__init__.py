"""Bytes as text: encodings, a text's place in a file, and differences between texts."""
