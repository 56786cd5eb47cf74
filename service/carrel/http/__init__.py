"""The HTTP plumbing that REST (`api/`), MCP (`mcp/`) and the web page (`web/`) share.

- Declaring a route: `routing.py`, `request_state.py` and `unexpected_input.py`.
- Reading a request: `bodies.py`, `json.py`, `uploads.py`, `conditions.py` and `idempotency_header.py`.
- Answering: `problems.py`, `downloads.py`, and `events.py` with `outside_change_scan.py`.
"""
