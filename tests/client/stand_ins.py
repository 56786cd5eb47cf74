"""Local servers that play a bad network and a model's provider."""

import json
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.respond(self, self.rfile.read(int(self.headers.get("content-length", 0))))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in {"content-length": len(body), **headers, "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class _Local(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class Relay(_Local):
    """Passes requests to the real server. Each of `faults` spoils one, in turn.

    "lose" drops the answer, "cut" sends half of it, (status, headers, body) answers in the server's
    place, and a function is called first and returns one of those, or None.
    """

    def __init__(self, target):
        super().__init__()
        self.target = target.removeprefix("http://")
        self.faults = []
        self.seen = []

    def respond(self, request, body):
        self.seen.append(request)
        fault = self.faults.pop(0) if self.faults else None
        fault = fault() if callable(fault) else fault
        if isinstance(fault, tuple):
            request.answer(*fault)
            return
        connection = HTTPConnection(self.target)
        connection.request(request.command, request.path, body, dict(request.headers))
        response = connection.getresponse()
        content = response.read()
        connection.close()
        headers = {name.lower(): value for name, value in response.getheaders()}
        if headers.pop("transfer-encoding", None):
            headers["content-length"] = len(content)
        if fault != "lose":
            request.answer(
                response.status, headers, content[: len(content) // 2] if fault == "cut" else content
            )


class Model(_Local):
    """Makes the tool calls of `script`, one a turn, then says "Done.". `requests` is what it was sent."""

    def __init__(self):
        super().__init__()
        self.script, self.requests = [], []

    def respond(self, request, body):
        self.requests.append(json.loads(body))
        speak = _responses if request.path.endswith("/responses") else _messages
        reply = speak(f"call_{len(self.requests)}", self.script.pop(0) if self.script else None)
        request.answer(200, {"content-type": "application/json"}, json.dumps(reply).encode())

    def results(self):
        """The (text, is_error) of each tool result that Claude was shown. An SDK may send it once or each turn."""
        contents = [message["content"] for request in self.requests for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        results = {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}
        return [(_text(result["content"]), result.get("is_error", False)) for result in results.values()]


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def _messages(call_id, call):
    block = {"type": "text", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": call_id, "name": call[0], "input": call[1]}
    return {
        "id": f"msg_{call_id}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [block],
        "stop_reason": "tool_use" if call else "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _responses(call_id, call):
    text = {"type": "output_text", "text": "Done.", "annotations": []}
    item = {"type": "message", "id": call_id, "role": "assistant", "status": "completed", "content": [text]}
    if call:
        item = {
            "type": "function_call",
            "call_id": call_id,
            "name": call[0],
            "arguments": json.dumps(call[1]),
        }
    return {"id": f"resp_{call_id}", "object": "response", "model": "scripted", "output": [item]}
