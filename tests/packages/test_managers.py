"""The installers against real apt and dpkg, and real dnf and rpm."""

import pytest
from msgspec.structs import replace

from kubehop.errors import RefusedError
from kubehop.lab.build import debs
from kubehop.model.cluster.packages import Package, Packages
from kubehop.model.version import Version
from tests.packages.dnf5 import with_dnf5
from tests.packages.machines import (
    CONFFILE,
    DROP_IN,
    NAMES,
    NEW,
    OLD,
    SOURCES,
    Machine,
    installed_machine,
)

pytestmark = pytest.mark.real

BEFORE = {**dict.fromkeys(NAMES, "1.31.4-1.1"), "cri-tools": "1.31.1-1.1"}
AFTER = {**dict.fromkeys(NAMES, "1.32.3-2.1"), "cri-tools": "1.32.0-1.1"}
HOLDS = {
    "apt": "apt-mark showhold",
    "dnf": f"grep exclude {SOURCES['dnf']}; cat /etc/dnf/plugins/versionlock.list",
}
POWER_CUT = "kill -KILL $(cat /job.pid)"
SWAP = {
    "restart": "",
    "linger": "0",
    "kubelet": "",
    "probes/node": "node\n",
    "probes/lease": "lease\n",
    "old-version": str(OLD),
    "new-version": str(NEW),
}


# dnf 4 and 5 are slow. `make test` runs them only in test_signatures.py.
@pytest.fixture(
    scope="module",
    params=["apt", *(pytest.param(name, marks=pytest.mark.e2e) for name in ("dnf", "dnf5"))],
)
def template(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "dnf5":
        return with_dnf5(installed_machine(folder / "dnf4", "dnf"), folder / "dnf5")
    return installed_machine(folder, request.param)


@pytest.fixture
def node(template, tmp_path):
    return Machine(tmp_path, [template.changes, *template.layers], template.manager.name)


def packages(node, *names):
    installs = tuple(Package(name, AFTER[name]) for name in names or AFTER)
    return Packages(node.manager.name, NEW, installs, "" if names else "/usr/bin/kubelet")


async def lay_swap(node, way_back=True):
    """Staged, and then cut off from the repositories."""
    await node.manager.download(packages(node))
    if way_back:
        assert await node.manager.keep_installed(packages(node), OLD) == []
    node.sh("rm -r /mirror")
    await node.lay_job(
        ["other_pods", "static_pods", "swap"], SWAP | await node.manager.job_inputs(packages(node))
    )


def as_found(node):
    return node.sh(f"{HOLDS[node.manager.name]}; cat {DROP_IN} {CONFFILE}")


def edit_files(node):
    node.sh(f"echo '# mine' | tee -a {DROP_IN} {CONFFILE}")
    return as_found(node)


def source(node):
    return node.sh(f"cat {SOURCES[node.manager.name]}")


def after_unpacking(node, action):
    """A wrapper that does `action` once, when the real tool has installed the packages."""
    tool, verb = ("dpkg", "--install") if node.manager.name == "apt" else ("rpm", "--upgrade")
    once = f'[ "$1" != {verb} ] || [ -e /once ] || {{ : >/once; {action}; }}'
    node.put(f"/usr/local/bin/{tool}", f'#!/bin/sh\n/usr/bin/{tool} "$@" || exit\n{once}\n')


async def test_an_offer_finds_the_revision_in_the_next_repository_and_changes_nothing(node):
    offer = await node.manager.offer(NEW, NAMES, "kubeadm")
    assert offer.problem is None
    assert {each.name: each.version for each in offer.together.installs} == AFTER
    assert {each.name for each in offer.kubeadm.installs} == {"kubeadm", "cri-tools"}
    assert (offer.installed, offer.together.removes, offer.edited) == (BEFORE, (), ())
    assert {"cri-tools", "kubeadm", "kubelet"} <= set(offer.held)
    assert offer.sources == (SOURCES[node.manager.name],)
    # dnf notes digests on the files of /mirror, since that is local.
    written = [path for path in node.changes.glob("[!m]*/**/*") if path.is_file()]
    # Whoever reads rpm's database touches its lock and SQLite's side files.
    assert [p for p in written if not p.name.endswith((".lock", "-shm", "-wal"))] == []


@pytest.mark.parametrize(
    ("version", "kind", "said"),
    [
        ("1.34.3", "repository", "file:"),
        ("1.32.9", "missing", "kubelet 1.32.9"),
        ("1.33.4", "conflict", "cri-tools"),
    ],
)
async def test_what_cannot_be_installed_is_known_beforehand(node, version, kind, said):
    offer = await node.manager.offer(Version.parse(version), ["kubelet", "kubeadm"])
    assert offer.problem.kind == kind
    assert said in offer.problem.message


async def test_a_node_with_no_network_is_told_of_its_repository(node):
    # The machine has a network namespace of its own, in which nothing answers.
    node.sh(f"sed -i 's,file:/*mirror,http://127.0.0.1,' {SOURCES[node.manager.name]}")
    problem = (await node.manager.offer(NEW, NAMES)).problem
    assert problem.kind == "repository"
    assert "http://127.0.0.1/" in problem.message


@pytest.mark.parametrize("template", ["apt"], indirect=True)
async def test_a_key_that_the_node_does_not_trust_is_not_overlooked(node):
    with debs.signing_key() as gpg:
        debs.publish_repository(node.changes / "mirror" / debs.repository_path("1.32"), [], gpg)
    problem = (await node.manager.offer(NEW, NAMES)).problem
    assert problem.kind == "repository"
    assert "not signed" in problem.message


async def test_a_package_that_is_not_the_signed_one_is_not_staged(node):
    node.sh("for f in /mirror/*/*/v1.32/*/*/kubelet*; do echo spoiled >$f; done")
    with pytest.raises(RefusedError, match="failed"):
        await node.manager.download(packages(node))
    assert node.sh("ls -A /var/lib/kubehop/packages") == ""


async def test_kubeadms_turn_leaves_the_kubelet_alone_though_its_script_restarts_it(node):
    before = as_found(node), source(node)
    inputs = await node.manager.job_inputs(packages(node, "kubeadm", "cri-tools"))
    node.sh("mkdir -p /var/lib/kubelet")
    inputs |= {"kubeadm": "/usr/bin/true", "arguments": ""}
    await node.lay_job(["kubeadm/upgrade", "kubeadm/confirm"], inputs)
    after_unpacking(node, POWER_CUT)
    assert node.run_job()[0] == "installing new packages"
    assert node.run_job() == ("ok", "")
    assert node.listed() == BEFORE | {name: AFTER[name] for name in ("kubeadm", "cri-tools")}
    assert (as_found(node), source(node), node.sh("cat /asked")) == (*before, "")


async def test_a_swap_that_loses_power_ends_with_holds_and_edits_as_found(node):
    before, old_source = edit_files(node), source(node)
    assert set((await node.manager.offer(NEW, NAMES)).edited) == {DROP_IN, CONFFILE}
    await lay_swap(node)
    assert node.listed() == BEFORE
    after_unpacking(node, POWER_CUT)
    assert node.run_job()[0] == "installing new packages"
    assert node.run_job() == ("new", "")
    assert (node.listed(), as_found(node)) == (AFTER, before)
    assert source(node).count("/v1.32/") == 1
    assert source(node).replace("/v1.32/", "/v1.31/") == old_source
    assert node.sh("cat /asked").splitlines() == ["stop", "stop", "start 1.32.3"]


@pytest.mark.parametrize("way_back", [True, False])
async def test_a_failed_swap_brings_back_the_old_kubelet(node, way_back):
    before = edit_files(node), source(node)
    await lay_swap(node, way_back)
    after_unpacking(node, "echo a script failed; exit 1")
    end, report = node.run_job()
    assert (end, node.sh("cat /running")) == ("old", "1.31.4")
    assert "a script failed" in report
    assert ("still lists" in report) != way_back
    assert node.listed() == (BEFORE if way_back else AFTER)
    assert (as_found(node), source(node)) == before


async def test_a_kubelet_that_is_listed_as_new_is_installed_again(node):
    await node.manager.download(packages(node))
    tool = "dpkg --install" if node.manager.name == "apt" else "rpm --upgrade"
    node.sh(f"cd /var/lib/kubehop/packages && {tool} * && rm *")
    offer = await node.manager.offer(NEW, ["kubelet"])
    assert offer.together.installs == (Package("kubelet", AFTER["kubelet"]),)
    await node.manager.download(replace(packages(node), installs=offer.together.installs))
    assert node.sh("ls /var/lib/kubehop/packages").startswith("kubelet_1.32.3-2.1.")


async def test_a_busy_database_is_waited_for_before_anything_stops(node):
    await lay_swap(node, way_back=False)
    lock = "/var/lib/dpkg/lock-frontend"
    if node.manager.name == "dnf":
        lock = node.sh("rpm --eval %_rpmlock_path")
    node.put(
        "/hold.pl",
        'open F, ">>", shift; fcntl F, 6, my $lock = pack "ssx4qqix4", 1, 0, 0, 0, 0 or die;\n'
        '`touch /locked; until grep -q "package database" journal; do sleep 0.1; done`;\n'
        "`echo released >>/asked`;\n",
    )
    end, _ = node.run_job(f"perl /hold.pl {lock} & until [ -e /locked ]; do sleep 0.1; done")
    assert end == "new"
    assert node.sh("cat /asked").splitlines() == ["released", "stop", "start 1.32.3"]


async def test_old_lists_do_not_stand_in_for_a_repository_that_is_gone(node):
    manager = node.manager.name
    node.sh(f"sed -i 's,v1.31,v1.32,' {SOURCES[manager]}")
    if manager == "apt":  # Of a file: source it keeps only links.
        node.sh(f"sed -i 's,file:,copy:,' {SOURCES[manager]} && apt-get update")
    else:
        node.sh("dnf --assumeyes makecache")
    assert (await node.manager.offer(NEW, NAMES)).problem is None
    node.sh("rm -r /mirror")
    problem = (await node.manager.offer(NEW, NAMES)).problem
    assert problem is not None
    assert problem.kind == "repository"
