"""The floor of a read: a raw ASGI route with one query and one read, both on the event loop."""

import os
import sqlite3
from typing import Any

import orjson

ROOT = os.environ["BARE_ROOT"]

_tokens = sqlite3.connect(os.environ["BARE_DATABASE"])


async def app(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] != "http":
        return
    path = orjson.loads((await receive()).get("body") or b'{"path": "read.txt"}')["path"]
    _tokens.execute("SELECT user_id FROM tokens WHERE digest = ?", ("",)).fetchall()
    with open(f"{ROOT}/{path}", "rb", buffering=0) as file:
        body = orjson.dumps({"content": file.read().decode()})
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(body))]}
    )
    await send({"type": "http.response.body", "body": body})
