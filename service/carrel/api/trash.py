"""Deleted cases and sessions."""

from carrel.http import routing

router = routing.router("Trash")
