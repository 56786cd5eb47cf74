"""Carrel: a persistent, jailed directory for every agent session or case."""

__version__ = "0.5.0"
