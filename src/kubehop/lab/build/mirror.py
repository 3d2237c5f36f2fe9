"""The lab's stand-in for the internet: a read-only image registry, and dl.k8s.io's layout.

Run as `python -m kubehop.lab.build.mirror FOLDER ADDRESS PORT`.
"""

import re
import socket
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
REGISTRY = "registry.k8s.io"

_REGISTRY_PATH = re.compile(r"/v2/(.+)/(?:manifests|blobs)/(\w[\w.:-]*)")


class _Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        url = urlsplit(path)
        if match := _REGISTRY_PATH.fullmatch(url.path):
            repository, reference = match.groups()
            # containerd tells a mirror which registry it stands for.
            registry = parse_qs(url.query).get("ns", [REGISTRY])[0]
            tag = Path(super().translate_path(f"/tags/{registry}/{repository}:{reference}"))
            path = f"/blobs/{tag.read_text() if tag.is_file() else reference}"
        return super().translate_path(path)

    def guess_type(self, path: object) -> str:
        return MANIFEST_TYPE if "/manifests/" in self.path else "application/octet-stream"


class _IPv6Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6


def server(folder: Path, address: str, port: int) -> ThreadingHTTPServer:
    kind = _IPv6Server if ":" in address else ThreadingHTTPServer
    return kind((address, port), partial(_Handler, directory=str(folder)))


if __name__ == "__main__":
    server(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])).serve_forever()
