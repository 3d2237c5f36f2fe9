"""Real binaries for the tests, and what happens on a machine that cannot run them."""

import os

import pytest

from kubehop.lab import prerequisites
from kubehop.lab.build import conda, rootfs

LEFT_OUT = pytest.StashKey[list[pytest.Item]]()


@pytest.fixture(scope="session")
def binaries():
    """`binaries("1.32.3")` is a folder with that release's kubeadm, kubelet, kubectl and so on."""
    return conda.binaries


@pytest.fixture(scope="session")
def node_root():
    """The root file system of a lab node. Read only."""
    return rootfs.node_root()


def needs_lab_machine(item):
    return any(item.get_closest_marker(name) for name in ("real", "e2e", "faults"))


def boots_cluster(item):
    """Such a test is in tests/cluster, tests/e2e or tests/faults, or uses a fixture named `lab`."""
    folders = item.path.relative_to(item.config.rootpath).parts[:-1]
    fixtures = getattr(item, "fixturenames", ())
    return "lab" in fixtures or folders[1:2] in (("cluster",), ("e2e",), ("faults",))


@pytest.hookimpl(trylast=True)  # after -m and -k have chosen
def pytest_collection_modifyitems(config, items):
    # Quick failures come first, and nothing else shares the CPU with a cluster.
    items.sort(key=boots_cluster)
    real = [item for item in items if needs_lab_machine(item)]
    if real and (obstacles := prerequisites.obstacles()):
        config.stash[LEFT_OUT] = real
        reason = " ".join(["This machine cannot host the lab.", *obstacles])
        for item in real:
            item.add_marker(pytest.mark.skip(reason=reason))


def in_ci():
    return os.environ.get("CI", "").lower() == "true"


def pytest_sessionfinish(session):
    if LEFT_OUT in session.config.stash and in_ci() and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if left_out := config.stash.get(LEFT_OUT, []):
        terminalreporter.section("left out: this machine cannot host the lab", yellow=True)
        for line in (*prerequisites.obstacles(), *(item.nodeid for item in left_out)):
            terminalreporter.line(line)
        if in_ci():
            terminalreporter.line("With CI=true, leaving tests out is a failure.", red=True)
