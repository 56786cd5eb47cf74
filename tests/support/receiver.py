"""A webhook receiver on 127.0.0.1, which checks each signature with the `standardwebhooks` package."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

SECRET = "whsec_" + base64.b64encode(b"known to the tests and the checks").decode()


class Receiver:
    """Use it in a `with`. `answer` is given each message, and returns the status to answer with."""

    def __init__(self, answer=lambda message: 204):
        self.answer = answer
        self.tries = []
        """The id, the message and the status of each post, in the order of their coming."""
        self.forgeries = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self._server.handle_error = lambda *arguments: None  # a sender was killed in the middle of a post
        self.url = f"http://127.0.0.1:{self._server.server_port}/carrel"
        self.env = {"CARREL_WEBHOOK_URL": self.url, "CARREL_WEBHOOK_SECRET": SECRET}

    def take(self, body, headers):
        try:
            message = Webhook(SECRET).verify(body, headers)
        except WebhookVerificationError:
            self.forgeries += 1
            return 401
        status = self.answer(message)
        self.tries.append((headers["webhook-id"], message, status))
        return status

    def accepted(self, workspace_id):
        """A workspace's accepted messages. Repeats are dropped by their id, as the manual advises."""
        by_id = {}
        for message_id, message, status in list(self.tries):
            if status < 300 and message["data"]["workspace_id"] == workspace_id:
                by_id.setdefault(message_id, message)
        return list(by_id.values())

    def changes(self, workspace_id):
        return [
            change for message in self.accepted(workspace_id) for change in message["data"].get("changes", ())
        ]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return
        self.send_response(self.server.receiver.take(body, dict(self.headers)))
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass
