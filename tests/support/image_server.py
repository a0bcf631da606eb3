"""A mirror of images, on loopback and behind a password. It can hold a download up half way."""

import base64
import hashlib
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_CHUNK = 2**16


class ImageServer(ThreadingHTTPServer):
    def __init__(self, file, *, takes_ranges=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.file, self.takes_ranges, self.password = file, takes_ranges, secrets.token_hex(12)
        self.url = f"http://mirror:{self.password}@127.0.0.1:{self.server_port}/{file.name}"
        self.asked_from = []
        """The offset of each download."""
        self.holds_at = None
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def entry(self):
        """For the hosts file."""
        with self.file.open("rb") as content:
            return {"url": self.url, "checksum": hashlib.file_digest(content, "sha512").hexdigest()}

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server
        expected = base64.b64encode(f"mirror:{mirror.password}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {expected}":
            return self.send_error(401)
        if self.path != f"/{mirror.file.name}":
            return self.send_error(404)
        length = mirror.file.stat().st_size
        offset = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        mirror.asked_from.append(offset)
        offset = offset if mirror.takes_ranges else 0
        if offset >= length:
            return self.send_error(416)
        self.send_response(206 if mirror.takes_ranges else 200)
        self.send_header("Content-Length", length - offset)
        self.end_headers()
        with mirror.file.open("rb") as content, suppress(ConnectionError):
            content.seek(offset)
            while chunk := content.read(_CHUNK):
                if mirror.holds_at is not None and content.tell() > mirror.holds_at:
                    mirror.released.wait()
                self.wfile.write(chunk)
        return None

    def log_message(self, *_):
        pass
