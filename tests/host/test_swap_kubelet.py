"""swap.sh moves a kubelet with either kind of coreutils, and minds the other static pods.

The scripts and the tools are real. The kubelet is a stand-in that runs the script /srv/kubelet.
"""

import pytest

from kubehop.host.inspect import inspect
from kubehop.host.job import file_inputs
from kubehop.host.scripts import script
from kubehop.lab.build.layers import newer_host
from kubehop.model.planning.steps import Write
from tests.packages.machines import Machine

pytestmark = pytest.mark.real

SYSTEMCTL = """#!/bin/sh
case $1 in show) echo MainPID=999999 ;; start) sh /srv/kubelet >/dev/null 2>&1 & ;; esac
"""
# A file that is mounted over the process's cgroup makes it a process of that pod.
START_POD = """#!/bin/sh
mkdir -p /var/lib/kubelet/pods/$1/containers/$2
echo "0::/pod$1" >/cgroup-$1
sh -c "mount --bind /cgroup-$1 /proc/\\$\\$/cgroup; echo \\$\\$ >/pid-$1; exec sleep 600" &
until [ -s /pid-$1 ]; do sleep 0.1; done
"""
STOP_POD = "#!/bin/sh\nkill $(cat /pid-$1); rm -r /var/lib/kubelet/pods/$1\n"
TWO_PODS = "start-pod aa vip >/dev/null 2>&1; start-pod bb mail >/dev/null 2>&1"


def machine(folder, *layers):
    node = Machine(folder, layers, "apt")
    node.put("/usr/bin/systemctl", SYSTEMCTL)
    node.put("/usr/bin/start-pod", START_POD)
    node.put("/usr/bin/stop-pod", STOP_POD)
    node.put("/srv/kubelet", ": old")
    node.put("/running", "1.32.3")
    return node


@pytest.fixture(params=["GNU", "uutils"])
def either(request, tmp_path, node_root):
    node = machine(tmp_path, *([newer_host()] if request.param == "uutils" else []), node_root)
    assert request.param in node.sh("sync --version")
    return node


async def swap(node, new_kubelet, beside=""):
    inputs = file_inputs([Write("/srv/kubelet", new_kubelet, "", "")])
    inputs |= {"restart": "", "linger": "0", "kubelet": ""}
    inputs |= {"probes/node": "node\n", "probes/lease": "lease\n"}
    inputs |= {"old-version": "1.32.3", "new-version": "1.32.3"}
    await node.lay_job(["other_pods", "static_pods", "swap"], inputs)
    return node.run_job(beside)


async def test_a_swap_ends_well_and_never_syncs_the_whole_machine(either):
    either.put("/usr/local/bin/sync", '#!/bin/sh\necho "$1" >>/syncs\nexec /usr/bin/sync "$@"\n')
    assert (await inspect(either, "/pki")).missing_tools == ()
    assert await swap(either, ": new") == ("new", "")
    assert set(either.sh("cat /syncs").split()) == {"--help", "--data"}


def test_a_file_that_is_missing_does_not_keep_the_others_from_the_disk(either):
    assert either.sh(f"{script()}\nflush /nothing /etc/passwd && flush /nothing && echo ok") == "ok"


async def test_busybox_and_a_missing_tool_are_noticed(tmp_path, node_root):
    node = machine(tmp_path, node_root)
    node.sh("rm /usr/bin/flock; for each in df stat date; do ln -sf busybox /usr/bin/$each; done")
    missing = (await inspect(node, "/pki")).missing_tools
    assert {"flock", "df --output", "stat -c %m"} <= set(missing)


async def test_a_kubelet_that_drops_a_static_pod_is_taken_back(tmp_path, node_root):
    node = machine(tmp_path, node_root)
    end, report = await swap(node, "sleep 4; stop-pod aa", TWO_PODS)
    assert (end, node.sh("cat /srv/kubelet")) == ("old", ": old")
    assert "container vip ran before" in report


async def test_a_static_pod_may_come_back_under_another_uid(tmp_path, node_root):
    node = machine(tmp_path, node_root)
    replaces = "mkdir -p /var/lib/kubelet/pods/cc/containers/vip; stop-pod aa; start-pod cc vip"
    assert await swap(node, replaces, TWO_PODS) == ("new", "")
