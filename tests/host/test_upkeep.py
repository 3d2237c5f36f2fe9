"""What a reboot would lose, and what containerd 2 makes of the configs that 1.7 runs with."""

import pytest

from kubehop.config.containerd import keeping
from kubehop.host.runtime import SCRIPTS
from kubehop.host.scripts import script
from kubehop.lab.build import layers
from tests.packages.machines import Machine

pytestmark = pytest.mark.real

CONFIG = "/etc/containerd/config.toml"
ON, OFF = "net.ipv4.ip_forward = 1", "net/ipv4/ip_forward=0"
RUNC = '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc'
SYSTEMD = f'version = 2\n{RUNC}]\nruntime_type = "io.containerd.runc.v2"\n'
SYSTEMD += f"{RUNC}.options]\nSystemdCgroup = true\n"


@pytest.fixture
def node(tmp_path, node_root):
    machine = Machine(tmp_path, [node_root], "apt")
    machine.sh("rm -rf /etc/sysctl.d/*")
    machine.put("/usr/bin/systemctl", "#!/bin/sh\necho MainPID=0\n")
    return machine


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({}, "no file in /etc/sysctl.d sets it"),
        ({"/etc/sysctl.d/k8s.conf": f"# {ON}\n"}, "no file in /etc/sysctl.d sets it"),
        ({"/etc/sysctl.d/k8s.conf": f"{ON}\n", "/etc/sysctl.d/zz.conf": OFF}, "says 0"),
        ({"/etc/sysctl.d/k8s.conf": ON, "/usr/lib/sysctl.d/zz.conf": OFF}, "says 0"),
        ({"/etc/sysctl.d/k8s.conf": ON, "/etc/sysctl.d/zz.conf": "vm.swappiness=1"}, ""),
        ({"/etc/sysctl.d/k8s.conf": f"{ON}\r\n", "/usr/lib/sysctl.d/k8s.conf": OFF}, ""),
        ({"/etc/sysctl.d/10.conf": OFF, "/etc/sysctl.d/k8s.conf": f"-{ON}"}, ""),
    ],
)
def test_the_last_file_decides_whether_forwarding_comes_back(node, files, said):
    for path, text in files.items():
        node.put(path, text)
    # Each command has a network namespace of its own.
    forward = "echo 1 >/proc/sys/net/ipv4/ip_forward"
    problem = node.sh(f"{script('boot')}\n{forward}; sysctl_problems")
    assert said in problem
    assert bool(problem) == bool(said)


@pytest.mark.parametrize(("options", "is_named"), [("sw", True), ("sw,noauto", False)])
def test_swap_in_a_last_line_with_no_end_counts(node, options, is_named):
    node.put("/etc/fstab", f"# /old none swap sw 0 0\n/swap.img none swap {options} 0 0")
    node.put("/no-swap", "Filename\n")
    said = node.sh(f"{script('boot')}\nmount --bind /no-swap /proc/swaps; swap_problems")
    assert said == ("Swap is off, and /etc/fstab turns /swap.img on." if is_named else "")


@pytest.mark.parametrize(
    "config",
    [
        None,
        "# Nothing yet.\n",
        'disabled_plugins = []\n#root = "/var/lib/containerd"\n',
        'version = 2\nimports = ["conf.d/*.toml"]\n',
        'imports = ["/etc/containerd/conf.d/runc.toml"]\n',
        SYSTEMD,
    ],
)
async def test_containerd_2_keeps_the_settings_of_a_common_config(node, config):
    node.put("/etc/containerd/conf.d/runc.toml", SYSTEMD)
    if config:
        node.put(CONFIG, config)
    else:
        node.sh(f"rm {CONFIG}")
    noting = f"mkdir -p $RUNTIME; kept_settings containerd {CONFIG} | tee $RUNTIME/settings"
    settings = node.sh(f"{script(*SCRIPTS)}\n{noting}").split()
    assert "sandbox=registry.k8s.io/pause:3.8" in settings

    node.layers = [layers.testing("containerd"), *node.layers]
    assert " 2." in node.sh("containerd --version")
    trial = (script(*SCRIPTS, "runtime"), "try", "/usr/bin/containerd")
    unchanged = await node.run(*trial, stdin=(config or "").encode(), check=False)
    assert "would not have these settings" in unchanged.stderr
    await node.run(
        *trial, stdin=keeping(config or "", CONFIG, "registry.k8s.io/pause:3.8").encode()
    )
    assert "trial" not in node.sh("ls -a /etc/containerd")
