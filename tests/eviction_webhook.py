"""A validating admission webhook for evictions, and the refusals of operators that have one.

As a program, it serves `FOLDER/refusals.json` on `ADDRESS`, for a lab.
"""

import base64
import json
import ssl
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.loopback import self_signed

NAME = "evictions.example.com"
CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
KUBEVIRT = {"code": 429, "message": 'Eviction triggered evacuation of VMI "shop/vm"'}
STRIMZI = {"code": 500, "message": "The pod will be rolled by the Strimzi Cluster Operator"}


@contextmanager
def serving(folder, judge, address="127.0.0.1"):
    """Yield the webhook's configuration. `judge(pod)` gives the status of a refusal, or None."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            status = judge(request["name"])
            review["response"] = {"uid": request["uid"], "allowed": not status, "status": status}
            body = json.dumps(review).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    certificate, key = self_signed(folder, "webhook", address=address)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer((address, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield configuration(f"https://{address}:{server.server_port}", certificate)
        finally:
            server.shutdown()


def configuration(url, certificate):
    rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"]}
    hook = {
        "name": NAME,
        "clientConfig": {
            "url": url,
            "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
        },
        "rules": [rule | {"resources": ["pods/eviction"]}],
        "failurePolicy": "Ignore",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": NAME},
        "webhooks": [hook],
    }


def main(folder, address):
    """Print the configuration, and serve until standard input is closed.

    `refusals.json` has, by the start of a pod's name, a status, "allow", or "hang" for no answer.
    Each pod that it matches is added to the file `asked`.
    """

    def judge(pod):
        refusals = json.loads((folder / "refusals.json").read_text())
        status = next((each for start, each in refusals.items() if pod.startswith(start)), None)
        if status:
            with (folder / "asked").open("a") as asked:
                print(pod, file=asked)
        if status == "hang":
            threading.Event().wait()
        return None if status == "allow" else status

    with serving(folder, judge, address) as served:
        print(json.dumps(served), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
