"""What --out, --html and --markdown may name, and what offline commands print of a file."""

import os
from pathlib import Path

import pytest

from kubehop import yamlio

PLAN = "upgrade plan 1.32.3 --snapshot s.json"
CLUSTER = "apiVersion: kubeadm.k8s.io/{}\nkind: ClusterConfiguration\n"
KUBELET = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"


def test_a_link_is_followed_and_a_pipe_is_written_to(kubehop):
    Path("link").symlink_to("real")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert kubehop(f"{PLAN} --out link --markdown pipe").code == 0
    with os.fdopen(reader) as pipe:
        assert "1.32.3" in pipe.read()
    assert Path("pipe").is_fifo()
    assert Path("link").is_symlink()
    assert '"hops"' in Path("real").read_text()


def test_two_outputs_cannot_share_a_file(kubehop):
    ran = kubehop(f"{PLAN} --out same --html same")
    assert (ran.code, Path("same").exists()) == (2, False)


@pytest.mark.parametrize(
    "text",
    [
        CLUSTER.format("v1beta4") + "scheduler: {extraEnvs: [{name: PIN, value: 73918264}]}",
        CLUSTER.format("v1beta4") + "scheduler:\n  extraEnvs:\n  - value: !73918264 ",
        KUBELET + "staticPodURLHeader: {A: x73918264}",
    ],
)
def test_a_mistake_does_not_quote_what_may_be_a_secret(kubehop, text):
    Path("f.yaml").write_text(text)
    ran = kubehop("config validate f.yaml")
    assert ran.code == 2
    assert "73918264" not in ran.err


def test_a_migrated_file_has_all_its_comments(kubehop):
    body = "# stays\nclusterName: a\nscheduler:\n  extraArgs:\n    v: '2'  # moves\n"
    Path("f.yaml").write_text(CLUSTER.format("v1beta3") + body)
    printed = kubehop("config migrate f.yaml").out
    assert "# stays\nclusterName: a" in printed
    assert "# moves" in printed
    assert yamlio.load(printed, "")["scheduler"]["extraArgs"] == [{"name": "v", "value": "2"}]


def diff_of_corefiles(kubehop, *corefiles):
    for name, text in zip("ab", corefiles, strict=True):
        config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "coredns"}}
        Path(name).write_text(yamlio.dump(config_map | {"data": {"Corefile": text}}))
    return kubehop("diff a b").out


def test_nothing_in_an_unknown_plugins_block_is_shown(kubehop):
    plugin = ".:53 {\n  mine {\n    to hunter2x\n  }\n  forward . 192.0.2.1\n}\n"
    printed = diff_of_corefiles(kubehop, ".:53 {\n}\n", plugin)
    assert "forward . 192.0.2.1" in printed
    assert "hunter2x" not in printed


def test_every_line_of_a_long_corefile_may_change(kubehop):
    def hosts(net):
        entries = "".join(f"10.{net}.{n // 200}.{n % 200} host{n}.example\n" for n in range(2000))
        return f".:53 {{\nhosts {{\n{entries}}}\n}}\n"

    assert diff_of_corefiles(kubehop, hosts(0), hosts(1)).count("+ 10.1.") == 2000
