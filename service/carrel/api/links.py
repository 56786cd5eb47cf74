"""Links to one file, which need no header."""

from carrel.http import routing

router = routing.router("Links")
