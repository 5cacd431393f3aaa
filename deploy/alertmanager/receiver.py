"""Print each alert that Alertmanager posts, as one JSON line. Usage: receiver.py HOST PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

LARGEST = 4 << 20
_SHOWN = ("status", "labels", "annotations")


class Receiver(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        try:
            size = min(max(int(self.headers["Content-Length"]), 0), LARGEST)
            body = json.loads(self.rfile.read(size))
            lines = [
                {"receiver": body["receiver"], **{key: alert[key] for key in _SHOWN}}
                for alert in body["alerts"]
            ]
        except (ValueError, KeyError, TypeError):
            self.send_error(400, "expected a notification from Alertmanager")
            return
        for line in lines:
            print(json.dumps(line), flush=True)
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer((sys.argv[1], int(sys.argv[2])), Receiver).serve_forever()
