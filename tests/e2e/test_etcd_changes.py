"""Three members of etcd whose program really changes, with a writer that counts what was taken."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from kubehop.lab.cluster import Spec
from kubehop.model.version import Version
from tests import real_cluster as real
from tests.real_cluster import kubehop

pytestmark = pytest.mark.e2e


def etcd_versions(lab):
    return {real.etcd_status(lab, node)["version"] for node in lab.nodes}


def pin_etcd(lab, tag):
    """Edit kubeadm-config by hand. An empty tag is no pin."""
    real.edit_stored_config(lab, lambda config: config["etcd"]["local"].update(imageTag=tag))


@contextmanager
def no_write_is_lost(lab):
    acknowledged, ending = set(), threading.Event()

    def write():
        for name in map("write-{}".format, count()):
            if ending.wait(1):
                return
            if not lab.run(
                "kubectl", "create", "configmap", name, "--request-timeout=5s"
            ).returncode:
                acknowledged.add(name)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            ending.set()
    writer.result()
    stored = json.loads(lab.kubectl("get", "configmaps", "-o", "json"))["items"]
    assert acknowledged
    assert acknowledged <= {each["metadata"]["name"] for each in stored}


def test_an_upgrade_takes_etcd_to_its_next_minor():
    spec = Spec("1.29.4", 3, 0, upgrade_to=["1.30.3"], etcd_tag="3.4.13-0", real_etcd=True)
    with real.booted(spec) as lab:
        assert etcd_versions(lab) == {"3.4.16"}
        pin_etcd(lab, "")
        with no_write_is_lost(lab):
            kubehop(lab, "upgrade", "apply", "1.30.3", "--yes")
        assert etcd_versions(lab) == {"3.5.16"}
        assert set(real.running_versions(lab).values()) == {"1.30.3"}


def test_the_required_patch_comes_before_1_34():
    with real.booted(Spec("1.33.4", 3, 0, upgrade_to=["1.34.3"], real_etcd=True)) as lab:
        assert etcd_versions(lab) == {"3.5.16"}

        # The lab has no etcd 3.6. Under that tag it serves a 3.5, which exits on the new flags.
        pids = real.fingerprint(lab)[1]
        refused = kubehop(lab, "upgrade", "apply", "1.34.3", "--yes", exits=3)
        assert "flag provided but not defined" in " ".join(refused.stderr.split())
        assert real.fingerprint(lab)[1] == pids

        regardless = ("--waive=RejectedSetting", "--yes")
        with no_write_is_lost(lab):
            failed = kubehop(lab, "upgrade", "apply", "1.34.3", *regardless, exits=5)
        assert "flag provided but not defined" in " ".join(failed.stderr.split())
        [patched] = etcd_versions(lab)
        assert Version.parse(patched) >= Version(3, 5, 30)
        assert set(real.running_versions(lab).values()) == {"1.33.4"}

        pin_etcd(lab, "3.5.32-0")
        with no_write_is_lost(lab):
            kubehop(lab, "upgrade", "apply", "1.34.3", "--yes")
        assert etcd_versions(lab) == {patched}
        assert set(real.running_versions(lab).values()) == {"1.34.3"}
