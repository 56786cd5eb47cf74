"""Carrel as an OAuth 2.1 authorization server for its own `/mcp`.

An application says who it is (`clients.py`), and sends a person to the consent screen with a request
(`authorization.py`). Consent makes an ordinary session token, whose secret nobody is told. The application gets a code,
and then access and refresh tokens, which stand for that token at `/mcp` alone (`grants.py`).
"""
