"""Writes to a lab's API and counts its etcd members, while faults are dealt out.

It runs on the lab's network as `witness.py URL CA_FILE CLIENT_FILE MEMBER...`, until its standard
input closes.
"""

import base64
import http.client
import json
import secrets
import select
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

COLLECTION = "/api/v1/namespaces/kube-public/configmaps"


@contextmanager
def witnessed(lab):
    """On the way out: every acknowledged write is there, and three members never lost quorum."""
    with writing(lab) as seen:
        yield
    assert_all_stored(lab, seen)
    count = sum(node.startswith("cp") for node in lab.nodes)
    assert count == 1 or seen.fewest > count / 2


@contextmanager
def writing(lab):
    """Yield a namespace that has `acknowledged` and `fewest` once the block has ended."""
    config = json.loads(lab.kubectl("config", "view", "--raw", "-o", "json"))
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    ca, client = lab.folder / "witness-ca.pem", lab.folder / "witness.pem"
    ca.write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    halves = (user["client-certificate-data"], user["client-key-data"])
    client.write_bytes(b"".join(map(base64.b64decode, halves)))
    members = [lab.advertise_address(node) for node in lab.nodes if node.startswith("cp")]
    command = lab.command(sys.executable, __file__, cluster["server"], ca, client, *members)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield (seen := SimpleNamespace())
        finally:
            vars(seen).update(json.loads(process.communicate()[0]))


def assert_all_stored(lab, seen):
    stored = json.loads(lab.kubectl("get", "--raw", COLLECTION))["items"]
    print(f"witness: {len(seen.acknowledged)} writes, at least {seen.fewest} member(s) up")
    assert seen.acknowledged
    assert set(seen.acknowledged) <= {each["metadata"]["name"] for each in stored}


def write(url, tls):
    """The name of a new ConfigMap, if the API acknowledged it."""
    name = f"witness-{secrets.token_hex(6)}"
    connection = http.client.HTTPSConnection(urlsplit(url).netloc, timeout=3, context=tls)
    with closing(connection), suppress(OSError, http.client.HTTPException):
        body = json.dumps({"metadata": {"name": name}})
        connection.request("POST", COLLECTION, body, {"Content-Type": "application/json"})
        return name if connection.getresponse().status == http.client.CREATED else None
    return None


def is_up(member):
    """The kernel answers for a member that listens, however busy the machine is."""
    with suppress(OSError), socket.create_connection((member, 2380), timeout=0.5):
        return True
    return False


def main(url, ca_file, client_file, *members):
    tls = ssl.create_default_context(cafile=ca_file)
    tls.load_cert_chain(client_file)
    names, counts = [], []

    def every_half_second(results, act):
        while not select.select([sys.stdin], [], [], 0.5)[0]:
            results.append(act())

    writer = threading.Thread(target=every_half_second, args=(names, lambda: write(url, tls)))
    writer.start()
    every_half_second(counts, lambda: sum(map(is_up, members)))
    writer.join()
    print(json.dumps({"acknowledged": list(filter(None, names)), "fewest": min(counts)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
