"""What the tutorial and the recipes call, on loopback: a model that speaks Chat Completions, and an API of orders."""

from __future__ import annotations

import base64
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

# The placeholders that the pages put in `.env`.
API_KEY = "your-api-key"
CLIENT = "your-client-id:your-client-secret"
TOKEN = "access-token"

# The model gives the first reply whose key is in its messages.
REPLIES = {
    "When in doubt, choose billing": '{"team": "billing"}',
    "charged twice": '{"team": "billing"}',
    "copy of my invoice": '{"team": "billing"}',
    "parcel": '{"team": "shipping"}',
    "deliver to Norway": '{"team": "shipping"}',
    "within 30 days": "You have 30 days to return an item [1].",
    "H-0877": '{"vendor": "Example Hosting", "number": "H-0877", "total": 1097.25}',
    "PS-2041": '{"vendor": "Example Paper", "number": "PS-2041", "total": 117.96}',
    "opens at 8": "We open at 8.",
    "opens at 10": "We open at 10.",
    "into French": "Bonjour",
}
ORDER_PAGES = {
    "": {"orders": [{"id": "A-1", "total": 40}, {"id": "A-2", "total": 25}], "next_cursor": "second"},
    "second": {"orders": [{"id": "A-3", "total": 35}], "next_cursor": None},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path != "/orders":
            self.refuse(404, "no such route")
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.refuse(401, "no such token")
        else:
            self.send(json.dumps(ORDER_PAGES[parse_qs(url.query).get("cursor", [""])[0]]))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/v1/chat/completions":
            self.chat(body)
        elif self.path == "/oauth/token":
            self.sign_in()
        elif self.path == "/refunds":
            self.send('{"id": "R-1"}')
        else:
            self.refuse(404, "no such route")

    def sign_in(self) -> None:
        if self.headers["Authorization"] == f"Basic {base64.b64encode(CLIENT.encode()).decode()}":
            self.send(json.dumps({"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600}))
        else:
            self.refuse(401, "no such client")

    def chat(self, body: str) -> None:
        request = json.loads(body)
        reply = next((reply for key, reply in REPLIES.items() if key in body), None)
        if self.headers["Authorization"] != f"Bearer {API_KEY}":
            self.refuse(401, "Incorrect API key provided")
        elif reply is None:
            self.refuse(400, "REPLIES in docs_mock.py has nothing for this prompt")
        else:
            choice = {"index": 0, "delta": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
            usage = {"prompt_tokens": 40, "completion_tokens": 8, "total_tokens": 48}
            chunk = {"model": request["model"], "choices": [choice], "usage": usage}
            self.send(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    def refuse(self, status: int, message: str) -> None:
        self.send(json.dumps({"error": {"message": message}}), status)

    def send(self, text: str, status: int = 200, content_type: str = "application/json") -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Keeps requests out of the check's output."""


@contextmanager
def serving() -> Iterator[str]:
    """Runs the mock, and gives its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
