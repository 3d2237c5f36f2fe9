"""Count the API requests that fail while something is done to the lab's cluster."""

import base64
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import msgspec

from kubehop import yamlio
from kubehop.lab.access import Access
from kubehop.lab.exercise import prober
from kubehop.lab.exercise.prober import ProbeResult
from kubehop.lab.shell import LabError

# A GET with no resourceVersion is answered from etcd, not from the API server's cache.
_PATH = "/api/v1/namespaces/kube-system"


class Probe:
    """Reads the API ten times a second through the load balancer, during a `with` block.

    `result` is set when the block ends.
    """

    result: ProbeResult

    def __init__(self, lab: Access) -> None:
        self._lab = lab

    def __enter__(self) -> Self:
        config = yamlio.load(yamlio.read_text(self._lab.kubeconfig), str(self._lab.kubeconfig))
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        with TemporaryDirectory() as folder:
            ca, client = Path(folder, "ca.pem"), Path(folder, "client.pem")
            ca.write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
            halves = (user["client-certificate-data"], user["client-key-data"])
            client.write_bytes(b"".join(map(base64.b64decode, halves)))
            url = cluster["server"] + _PATH
            self._process = subprocess.Popen(
                self._lab.command(sys.executable, "-m", prober.__name__, url, ca, client),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,  # Ctrl-C is for the parent, which then asks for the result
            )
            assert self._process.stdout
            if not self._process.stdout.readline():
                self._process.communicate()
                raise LabError("The probe did not start. Its error is above.")
        return self

    def __exit__(self, *_: object) -> None:
        report, _stderr = self._process.communicate()
        if self._process.returncode:
            raise LabError("The probe ended early, so it has no result. Check that the lab is up.")
        self.result = msgspec.json.decode(report, type=ProbeResult)
