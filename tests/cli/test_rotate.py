"""`kubehop rotate`, and the move of the endpoint, as a user runs them on a cluster in memory."""

import json
import re
from pathlib import Path

import pytest

from kubehop.model import layout
from tests.memory import access
from tests.memory.secured import build, chains


@pytest.fixture
def cluster(kubehop, monkeypatch):
    built = build.cluster("cp1", "w1")
    access.connection_to(built, monkeypatch)
    return built


@pytest.mark.parametrize(
    "line",
    [
        "rotate encryption-key",
        "rotate service-account-key",
        "rotate ca --no-pause",
    ],
)
def test_no_key_reaches_a_plan_a_log_a_report_or_the_api(kubehop, cluster, line):
    on_nodes, shown = set(), []

    def watch(_):
        shown.append(json.dumps(cluster.api.objects | {"secrets": None}))
        on_nodes.update(
            file.text for each in cluster.machines.values() for file in each.files.values()
        )

    cluster.on_change = watch
    for options in ("--preview --out plan.json", "--yes -o json --record record.html"):
        ran = kubehop(f"{line} {options}")
        assert ran.code in (0, 1), ran.err
        shown += [ran.out, ran.err]
    written = [path for path in Path().rglob("*.*") if path.suffix in (".json", ".log", ".html")]
    assert {path.suffix for path in written} == {".json", ".log", ".html"}
    everything = chains.unfolded("".join([*shown, *map(Path.read_text, written)]))
    texts = chains.unfolded("\n".join(on_nodes))
    secrets = [key.splitlines()[1] for key in chains.blocks(texts, "PRIVATE")]
    secrets += re.findall(r" secret: (\S+)", texts)
    assert secrets
    assert [secret for secret in secrets if secret in everything] == []


def test_each_pause_exits_with_4_and_leaves_a_kubeconfig_that_works(kubehop, cluster):
    for code, count in ((4, 2), (4, 2), (0, 1)):
        ran = kubehop("rotate ca --yes --write-kubeconfig new.conf")
        assert ran.code == code, ran.err
        login = chains.login_in(Path("new.conf").read_text())
        assert len(chains.certificates(login.trusted)) == count
        assert cluster.secured.lets_in(cluster, login)
        assert ("RotationOpen" in kubehop("status").out) == bool(code)
    assert login == chains.login_in(cluster.machines["cp1"].text(layout.ADMIN_CONF))


@pytest.mark.parametrize("path", ["s.json/new.conf", "loop", "dangling", "n" * 300], ids=len)
def test_a_kubeconfig_that_cannot_be_written_is_refused_at_once(kubehop, cluster, path):
    Path("loop").symlink_to("loop")
    Path("dangling").symlink_to("none/new.conf")
    ran = kubehop(f"rotate ca --yes --write-kubeconfig {path}")
    assert (ran.code, cluster.changes) == (2, []), ran.err


def test_the_preview_of_a_move_names_its_stages(kubehop, cluster):
    ran = kubehop(f"config set controlPlaneEndpoint={build.NEW_NAME}:6443 --preview -o json")
    assert json.loads(ran.out)["stages"] == ["prepare", "name", "switch", "store", "clean up"]


def test_a_rerun_may_have_the_new_kubeconfig_in_the_environment(kubehop, cluster, monkeypatch):
    line = "rotate ca --authority etcd --yes --write-kubeconfig new.conf"
    assert kubehop(line).code == 4
    monkeypatch.setenv("KUBECONFIG", "new.conf")
    assert kubehop(line).code == 4


def test_config_set_moves_the_endpoint(kubehop, cluster):
    ran = kubehop(f"config set controlPlaneEndpoint={build.NEW_NAME} --yes --no-backup")
    assert ran.code == 0, ran.err
    assert cluster.machines["w1"].servers == {"kubelet.conf": f"https://{build.NEW_NAME}:6443"}


def test_certs_status_warns_until_the_cas_are_extended(kubehop, cluster):
    assert "kubehop rotate ca --same-key" in kubehop("certs status").out
    assert kubehop("rotate ca --same-key --yes").code == 0
    assert kubehop("certs status -o json").json["findings"] == []


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("rotate ca --authority kubelet", "Choose cluster, front-proxy or etcd"),
        ("rotate ca --authority ,", "Choose cluster, front-proxy or etcd"),
        ("config set controlPlaneEndpoint=a_b", "Write HOST:PORT"),
        ("config set controlPlaneEndpoint=a:1 kubelet.maxPods=9", "with nothing else"),
        ("config set controlPlaneEndpoint=a:1 --before-node true", "does not use --before-node"),
        ("config set controlPlaneEndpoint=a:1 --max-unavailable 2", "does not use --max-unav"),
        ("config set kubelet.maxPods=9 --abort", "config rollback"),
    ],
)
def test_bad_input_is_explained(kubehop, line, said):
    ran = kubehop(line)
    assert (ran.code, said in " ".join(ran.err.split())) == (2, True), ran.err
