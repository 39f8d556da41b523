"""A web server on loopback that has no pages for folders, honours ranges, and fails on request."""

import http.server
import re
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        fault, path = self.server.fault(self), Path(self.server.folder, unquote(urlsplit(self.path).path).lstrip("/"))
        if fault == "hang up":
            return
        if isinstance(fault, int) or not path.is_file():
            return self.send_error(fault or 404)
        body = path.read_bytes()
        if asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            body = body[int(asked[1]) : int(asked[2]) + 1]
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if fault == "break off" else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """Its `fault` may be set to a function that gives, for a request, a status, "hang up", "break off" or None."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.fault, server.url = folder, lambda request: None, f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None  # A client that only asks whether a file exists hangs up.
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()
