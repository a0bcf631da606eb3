"""An image registry for one busybox image, run inside the engine's network namespace.

The tag `good` is whole, `broken` fails in mid-layer, and `slow` waits until a file exists.
While there is a file `login`, it is for those who give what that holds.
"""

import gzip
import hashlib
import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

port, folder = int(sys.argv[1]), Path(sys.argv[2])
blobs, manifests = {}, {}
MEDIA = "application/vnd.docker."


def add_blob(tag, content, media):
    digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
    blobs[digest] = (tag if media.endswith("gzip") else None, content)
    return {"mediaType": MEDIA + media, "size": len(content), "digest": digest}


for number, tag in enumerate(["good", "broken", "slow"]):
    # The padding makes each layer one that the engine has not seen.
    layer = (folder / "layer.tar").read_bytes() + bytes(512 * (number + 1 + port % 997 * 3))
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    config = {"os": "linux", "rootfs": rootfs, "config": {"Cmd": json.loads(sys.argv[3])}}
    manifests[tag] = {
        "schemaVersion": 2,
        "mediaType": MEDIA + "distribution.manifest.v2+json",
        "config": add_blob(tag, json.dumps(config).encode(), "container.image.v1+json"),
        "layers": [add_blob(tag, gzip.compress(layer, 1), "image.rootfs.diff.tar.gzip")],
    }
for manifest in list(manifests.values()):
    manifests[f"sha256:{hashlib.sha256(json.dumps(manifest).encode()).hexdigest()}"] = manifest


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        login = folder / "login"
        if login.exists() and self.headers["Authorization"] != f"Basic {login.read_text()}":
            error = {"code": "UNAUTHORIZED", "message": "authentication required"}
            self.answer(401, json.dumps({"errors": [error]}).encode())
        elif name in manifests:
            self.answer(200, json.dumps(manifests[name]).encode(), manifests[name]["mediaType"])
        elif name in blobs:
            tag, content = blobs[name]
            while tag == "slow" and not (folder / "go").exists():
                time.sleep(0.02)
            half = len(content) // 2
            self.answer(
                200, content[:half] + bytes(len(content) - half) if tag == "broken" else content
            )
        elif name:
            error = {"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}
            self.answer(404, json.dumps({"errors": [error]}).encode())
        else:
            self.answer(200, b"{}")

    do_HEAD = do_GET

    def answer(self, status, body, media="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", media)
        self.send_header("WWW-Authenticate", 'Basic realm="tests"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", port), Registry)
(folder / "listening").touch()
server.serve_forever()
