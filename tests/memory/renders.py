"""What the real kubeadm has written for each input that the tests give it.

A new input fails the test. To record it, run that test as root with RECORD_KUBEADM=1.
To drop the inputs that are out of use, remove the file first and run every test that needs it.
"""

import hashlib
import json
import lzma
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from kubehop import yamlio
from kubehop.host.scripts import pack, script, unpack
from kubehop.lab.build import conda
from tests.real_kubeadm import AS_A_NODE

PATH = Path(__file__).parents[1] / "recorded" / "kubeadm-renders.json.xz"
ENVIRONMENT = dict(os.environ)
"""From before a test moves HOME, under which the lab keeps its downloads."""


def render(version, what, inputs):
    """Return the files by name. `inputs` holds config.yaml and patches/, as for render.sh."""
    return _render(version, what, tuple(inputs.items()))


@cache
def _render(version, what, inputs):
    documents = {name: yamlio.load_all(text, name) for name, text in inputs}
    digest = hashlib.sha256(json.dumps(documents, sort_keys=True).encode()).hexdigest()
    key = f"{version} {what} {digest[:16]}"
    if key not in recorded():
        assert os.environ.get("RECORD_KUBEADM"), (
            f"kubeadm {version} has not been recorded for these {what}. "
            f"Run this test once as root with RECORD_KUBEADM=1.\n{dict(inputs)}"
        )
        recorded()[key] = run_kubeadm(version, what, dict(inputs))
        PATH.write_bytes(lzma.compress(json.dumps(recorded(), indent=1, sort_keys=True).encode()))
    return recorded()[key]


@cache
def recorded():
    return json.loads(lzma.decompress(PATH.read_bytes())) if PATH.exists() else {}


def run_kubeadm(version, what, inputs):
    with patch.dict(os.environ, ENVIRONMENT, clear=True):
        kubeadm = conda.binaries(version) / "kubeadm"
    with tempfile.TemporaryDirectory() as scratch:
        sandbox = ["unshare", "--mount", "--net", "sh", "-c", AS_A_NODE, "sh", scratch]
        command = [*sandbox, "-c", script("kubeadm/render"), "render", kubeadm, what, "inactive"]
        result = subprocess.run(command, input=pack(inputs), capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return unpack(result.stdout)
