"""A local server that answers as an OpenAI-compatible one does."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextmanager
def chat_server(*script):
    """Yields its URL and the requests it got. Each answer is a status, raw bytes or the model's words."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = script[min(len(requests), len(script) - 1)]
            requests.append({"path": self.path, "key": self.headers["Authorization"], **body})
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Retry-After", "0")
            self.end_headers()
            if isinstance(answer, str):
                answer = json.dumps({"choices": [{"message": {"content": answer}}]}).encode()
            self.wfile.write(answer if isinstance(answer, bytes) else b"{}")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
