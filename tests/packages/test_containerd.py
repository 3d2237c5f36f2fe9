"""containerd moves and goes back through real apt and dnf. The packages are stand-ins."""

import pytest

from kubehop.host.runtime import SCRIPTS
from kubehop.host.scripts import script
from tests.packages.dnf5 import with_dnf5
from tests.packages.machines import OLD, installed_machine, republish

pytestmark = pytest.mark.real

INSTALL = {
    "apt": "apt-get install -y containerd=1.7.24-1 && apt-mark hold containerd",
    "dnf": "dnf install -y containerd-1.7.24 && dnf versionlock add containerd",
}
VERSION = {
    "apt": "dpkg-query --show --showformat '${Version}' containerd",
    "dnf": "rpm --query --queryformat '%{VERSION}-%{RELEASE}' containerd",
}
# containerd starts unless its version is in /broken.
SYSTEMCTL = """#!/bin/sh
case $* in
  show*) echo MainPID=999999 ;;
  'restart containerd') containerd | tee -a /started | { ! grep -qxf /broken; } ;;
  is-active*) exit 3 ;;
esac
"""
# As a kubelet does, this lets the proof's pod outlive its manifest.
PROOF_POD = "/var/lib/kubelet/pods/aa"
KUBELET = f"""
echo '[ $3 != proof ] || {{ mkdir -p {PROOF_POD}/containers/kubehop-proof; echo Running; }}' \\
  >>/probe/kubectl
(
  until [ -d {PROOF_POD} ] && [ ! -e /etc/kubernetes/manifests/kubehop-proof.yaml ]; do
    sleep 0.1
  done
  sleep 2; rm -r {PROOF_POD}
) >/dev/null 2>&1 &
"""


@pytest.fixture(
    params=["apt", *(pytest.param(name, marks=pytest.mark.e2e) for name in ("dnf", "dnf5"))]
)
def node(request, tmp_path):
    machine = installed_machine(tmp_path / "first", request.param[:3])
    if request.param == "dnf5":
        machine = with_dnf5(machine, tmp_path / "dnf5")
    machine.sh(f"({INSTALL[machine.manager.name]}) >&2")
    machine.put("/usr/bin/systemctl", SYSTEMCTL)
    machine.sh("touch /usr/bin/ctr")
    return machine


async def fetch(node, version):
    begin = "rm -rf $RUNTIME; mkdir -p $RUNTIME/old $RUNTIME/new; cd $RUNTIME; : >settings"
    text = f"{script(*SCRIPTS)}\n{begin}; fetch_{node.manager.name} containerd {version}"
    return await node.run(text, check=False)


async def move(node):
    inputs = {"runtime": "2.1.4", "manager": node.manager.name, "program": "/usr/bin/containerd"}
    inputs |= {"config-path": "/none", "proof.yaml": "", "restart": "", "kubelet": ""}
    inputs |= {f"probes/{name}": f"{name}\n" for name in ("node", "lease", "proof")}
    inputs |= {"old-version": str(OLD), "new-version": str(OLD)}
    await node.lay_job(["other_pods", "static_pods", "boot", *SCRIPTS, "upkeep"], inputs)
    end, report = node.run_job(KUBELET)
    return end, node.sh("containerd"), node.sh(VERSION[node.manager.name]), report


async def test_a_held_containerd_goes_back_and_then_moves_to_the_exact_version(node):
    assert (await fetch(node, "2.1.5")).status
    assert not (await fetch(node, "2.1.4")).status
    assert node.sh("containerd") == "1.7.24"

    node.put("/broken", "2.1.4\n")
    *state, report = await move(node)
    assert state == ["old", "1.7.24", "1.7.24-1"], report
    assert node.sh("cat /started").split() == ["2.1.4", "1.7.24"]

    node.put("/broken", "")
    assert not (await fetch(node, "2.1.4")).status
    *state, report = await move(node)
    assert state == ["ok", "2.1.4", "2.1.4-1"], report
    assert node.sh(f"[ -d {PROOF_POD} ] || echo gone") == "gone"
    holds = "apt-mark showhold" if node.manager.name == "apt" else "dnf versionlock list"
    assert "containerd" in node.sh(holds)


async def test_a_package_that_no_signature_vouches_for_is_not_unpacked(node):
    if node.manager.name == "apt":
        node.sh("for deb in /mirror/*/*/v1.31/deb/*/containerd*; do printf x >>$deb; done")
    else:
        republish(node, "1.31", "rpmsign --delsign noarch/containerd*")
    assert (await fetch(node, "2.1.4")).status
    assert node.sh("ls -A /var/lib/kubehop/runtime/new") == ""
