"""Servers on loopback that last as long as a test needs them."""

import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from itertools import cycle, islice

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

# Below the ports that the kernel gives out, so that no other socket takes one before its server.
PORTS, BLOCK = range(20000, 30000), 1000


def free_ports(count):
    """Ports that no other call gives, in this process or in one that runs beside it."""
    return list(islice(_own_ports, count))


def _claim_ports():
    for first in PORTS[::BLOCK]:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as claim:
            try:
                claim.bind(("127.0.0.1", first))
            except OSError:  # Another test process has this block.
                continue
            yield from filter(_can_serve, cycle(range(first, first + BLOCK)))
    raise RuntimeError("Every block of ports is taken. Run fewer test processes at a time.")


def _can_serve(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


_own_ports = _claim_ports()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def node_program(node_root, name):
    """The command that runs a node's program on this machine, with the node's own libraries."""
    loader = next(node_root.glob("usr/lib/*-linux-gnu/ld-linux-*.so.?"))
    return [str(loader), "--library-path", str(loader.parent), f"{node_root}/usr/bin/{name}"]


@contextmanager
def daemon(command, log, ready):
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not ready():
            assert process.poll() is None, log.read_text()[-2000:]
            assert time.monotonic() < deadline, log.read_text()[-2000:]
            time.sleep(0.1)
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def http_server(answer, tls=None):
    """`answer(request)` gives a status, a body and perhaps headers. Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = answer(self)
            self.send_response(status)
            for name, value in [*headers, ("Content-Length", len(body))]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def self_signed(folder, name, group="none", address="127.0.0.1"):
    """Writes NAME.crt and NAME.key, for the address and the DNS name. It is its own authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name},O={group}")
    names = [x509.DNSName(name), x509.IPAddress(ip_address(address))]
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    return folder / f"{name}.crt", folder / f"{name}.key"
