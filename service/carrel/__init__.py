"""Carrel: a persistent, jailed directory for every agent session or case."""

__version__ = "0.4.0"
