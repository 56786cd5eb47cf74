"""Users, and who a token is."""

from carrel.http import routing

router = routing.router("Users")
