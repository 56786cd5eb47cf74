"""Carrel's tools over the Model Context Protocol.

There are two transports, `stdio.py` and `http.py`. Both pass each message through `jsonrpc.py` and `sdk_dispatch.py`
to the handlers in `server.py`.
"""
