"""Reads a Secret through each API server that says it is ready, until its stdin closes.

Run as `python secret_reader.py KUBECONFIG PATH ADDRESS...`. It reads the kubeconfig again when
that changes, as an outside client does that follows a rotation.
"""

import base64
import itertools
import select
import ssl
import sys
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec

from kubehop import yamlio
from kubehop.lab.exercise.prober import measure, read


@cache
def context_of(kubeconfig):
    config = yamlio.load(kubeconfig, "kubeconfig")
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    context = ssl.create_default_context(cadata=authority)
    with NamedTemporaryFile() as file:
        file.writelines(base64.b64decode(user[f"client-{x}-data"]) for x in ("certificate", "key"))
        file.flush()
        context.load_cert_chain(file.name)
    return context


def main(kubeconfig, path, *addresses):
    unchecked, firsts = ssl.create_default_context(), itertools.cycle(range(len(addresses)))
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE

    def request():
        first = next(firsts)
        for address in (*addresses[first:], *addresses[:first]):
            if not read(f"https://{address}:6443/readyz", unchecked):
                context = context_of(Path(kubeconfig).read_text())
                return read(f"https://{address}:6443{path}", context)
        return "no API server is ready"

    result = measure(request, lambda seconds: bool(select.select([sys.stdin], [], [], seconds)[0]))
    print(msgspec.json.encode(result).decode())


if __name__ == "__main__":
    main(*sys.argv[1:])
