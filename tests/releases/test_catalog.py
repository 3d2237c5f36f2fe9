from pathlib import Path

import pytest

from kubehop import yamlio
from kubehop.errors import RefusedError
from kubehop.model.version import Version
from kubehop.releases.catalog import NEWEST, OLDEST, release
from kubehop.releases.etcd import etcd_objection

v = Version.parse
MINORS = [Version(1, minor) for minor in range(OLDEST.minor, NEWEST.minor + 1)]
RENDERS = sorted((Path(__file__).parents[1] / "recorded/renders").glob("1.*"))


@pytest.mark.parametrize("series", MINORS, ids=str)
def test_each_minor_agrees_with_itself_and_the_one_before(series):
    facts = release(series)
    assert facts.series == series
    assert facts.sources
    assert facts.stored_config_api in facts.config_apis
    assert all(exact.series == series for exact in [facts.last_patch or series, *facts.damaging])
    if series > OLDEST:
        before = release(Version(1, series.minor - 1))
        assert before.end_of_life < facts.end_of_life
        assert before.stored_config_api in facts.config_apis
        assert facts.etcd.minor - before.etcd.minor in (0, 1)


@pytest.mark.parametrize("render", RENDERS, ids=lambda path: path.name)
def test_facts_match_what_the_real_kubeadm_rendered(render):
    facts = release(v(render.name))
    [etcd] = yamlio.load((render / "etcd.yaml").read_text(), "etcd")["spec"]["containers"]
    assert Version.reported(etcd["image"].rpartition(":")[2]).series == facts.etcd
    assert (render / "instance-config.yaml").exists() == facts.instance_config
    printed = (render / "dry-run.txt").read_text()
    assert f"apiVersion: kubeadm.k8s.io/{facts.stored_config_api}\n" in printed
    assert f"name: {facts.kubelet_config_map}\n" in printed


def test_only_one_minor_brings_the_admin_group():
    assert [series for series in MINORS if release(series).admin_group_binding] == [v("1.29")]


def test_damage_is_looked_up_by_exact_version():
    assert "kube-proxy" in release(v("1.32.0")).damaging[v("1.32.0")]
    assert v("1.32.3") not in release(v("1.32.3")).damaging
    assert list(release(v("1.36")).damaging) == [v("1.36.0")]


def test_a_future_minor_inherits_behaviour_but_no_migration(monkeypatch):
    monkeypatch.setattr("kubehop.releases.catalog.NEWEST", v("1.37"))
    future = release(v("1.39.1"))
    assert future.config_apis == release(v("1.37")).config_apis
    assert release(v("1.37")).kubeadm_effects
    assert future.kubeadm_effects == future.dropped_kubelet_flags == ()


def test_a_minor_before_the_oldest_is_refused():
    with pytest.raises(RefusedError, match=r"Reach 1\.23"):
        release(v("1.22.17"))


@pytest.mark.parametrize(
    ("running", "wanted", "first"),
    [
        ("3.5.12", "3.5.21", None),
        ("3.4.13", "3.5.6", None),
        ("3.5.32", "3.6.5", None),
        ("3.5.31", "3.6.5", "3.5.32"),
        ("3.6.8", "3.7.0", "3.6.11"),
        ("3.5.32", "3.7.0", "3.6.11"),
        ("3.5.21", "3.7.0", "3.5.32 and then 3.6.11"),
    ],
)
def test_etcd_names_the_version_to_reach_first(running, wanted, first):
    objection = etcd_objection(v(running), v(wanted))
    assert objection.endswith(f"Take it to {first} first.") if first else objection is None
