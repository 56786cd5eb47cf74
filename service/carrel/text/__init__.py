"""Bytes as text: encodings, line ends, and differences between texts."""
