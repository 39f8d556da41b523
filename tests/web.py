"""Web servers on loopback that fail on request: one of files, and one that stands before another server."""

import http.client
import http.server
import re
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit


def page_of(folder):
    names = [path.name + "/" * path.is_dir() for path in folder.iterdir()]
    return "".join(["<!DOCTYPE html><html>", *(f'<a href="{name}">{name}</a>' for name in names)]).encode()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        fault, path = self.server.fault(self), Path(self.server.folder, unquote(urlsplit(self.path).path).lstrip("/"))
        if fault == "hang up":
            return
        is_page = self.server.has_pages and path.is_dir()
        if isinstance(fault, int) or not (path.is_file() or is_page):
            return self.send_error(fault or 404)
        if is_page and not self.path.endswith("/"):
            self.send_response(301)
            self.send_header("Location", self.path + "/")
            return self.end_headers()
        body = page_of(path) if is_page else path.read_bytes()
        if asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            body = body[int(asked[1]) : int(asked[2]) + 1]
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", len(body))
        self.send_header("Last-Modified", self.date_time_string(path.stat().st_mtime))
        self.send_header("Content-Type", "text/html" if is_page else "application/octet-stream")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if fault == "break off" else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Relay(Handler):
    """It passes the headers on as they are, so that a request's signature holds."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if status := self.server.fault(self):
            return self.send_error(status)
        with closing(http.client.HTTPConnection(self.server.target)) as connection:
            connection.request(self.command, self.path, sent, dict(self.headers))
            answer = connection.getresponse()
            body = answer.read()
        self.send_response_only(answer.status)
        for name, value in ({"Content-Length": len(body)} | dict(answer.getheaders())).items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET


def serving(folder):
    """It honours ranges. With `has_pages` set, it answers for a folder with links to what that holds."""
    return _running(Handler, folder=folder, has_pages=False)


def relaying(url):
    return _running(Relay, target=urlsplit(url).netloc)


@contextmanager
def _running(handler, **settings):
    """Its `fault` may be set to a function that gives, for a request, a status, "hang up", "break off" or None."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(settings, fault=lambda request: None, url=f"http://127.0.0.1:{server.server_port}")
        server.handle_error = lambda *_: None  # A client that only asks whether a file exists hangs up.
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()
