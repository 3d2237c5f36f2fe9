"""Rotations on clusters in memory whose files are not as kubeadm has left them."""

import base64
from datetime import UTC, datetime

import pytest

from kubehop import yamlio
from kubehop.engine.converge import preview
from kubehop.errors import KubehopError, RefusedError
from kubehop.goals.rotate import pki
from kubehop.model import layout
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, SCHEDULER
from kubehop.model.planning.limits import Limits
from tests.goals import commands
from tests.memory import access, example, mishaps
from tests.memory.machine import PKI
from tests.memory.secured import build, chains
from tests.rotate.runs import (
    ONE,
    THREE,
    after,
    assert_sound,
    findings_of,
    originals_on,
    run,
)


def test_a_kubelet_gets_a_new_certificate_although_its_kubeconfig_embeds_another(tmp_path):
    """It prefers the one in its folder. Before 1.17, `kubeadm init` left the first node so."""
    cluster = build.cluster(*ONE)
    node = cluster.machines["cp1"]
    config = yamlio.load(node.text(layout.KUBELET_CONF), "kubelet.conf")
    halves = map(chains.encoded, chains.blocks(node.text(build.KUBELET_CLIENT)))
    names = ("client-certificate-data", "client-key-data")
    config["users"][0]["user"] = dict(zip(names, halves, strict=True))
    node.write(layout.KUBELET_CONF, yamlio.dump(config))
    run(commands.CAS, cluster, tmp_path)
    assert originals_on(node, cluster) == {"pki/sa.key", "pki/sa.pub"}


def edit_manifest(cluster, part, old, new):
    node, path = cluster.machines["cp1"], layout.path_of(part)
    assert old in node.text(path)
    node.write(path, node.text(path).replace(old, new))
    node.start(part)


@pytest.mark.parametrize("half", ["client-key", "client-certificate"])
def test_a_kubeconfig_follows_whatever_its_name_and_whichever_half_is_in_a_file(half, tmp_path):
    cluster, usual = build.cluster(*ONE), "/etc/kubernetes/scheduler.conf"
    node, own, apart = cluster.machines["cp1"], "/etc/scheduler/login", "/etc/scheduler/half"
    config = yamlio.load(node.text(usual), usual)
    user = config["users"][0]["user"]
    node.write(apart, base64.b64decode(user.pop(f"{half}-data")).decode())
    user[half] = apart
    config["users"].append({"name": "nobody", "user": None})
    node.write(own, yamlio.dump(config))
    manifest = yamlio.load(node.text(layout.path_of(SCHEDULER)), SCHEDULER)
    [container] = manifest["spec"]["containers"]
    container["command"] += [f"--authorization-kubeconfig={own}"]
    container["volumeMounts"] += [{"name": "own", "mountPath": "/etc/scheduler"}]
    manifest["spec"]["volumes"] += [{"name": "own", "hostPath": {"path": "/etc/scheduler"}}]
    node.write(layout.path_of(SCHEDULER), yamlio.dump(manifest))
    node.start(SCHEDULER)
    run(commands.CAS, cluster, tmp_path)
    assert originals_on(node, cluster) == {"pki/sa.key", "pki/sa.pub"}
    both = chains.unfolded(node.text(own)) + node.text(apart)
    [certificate], [key] = pki.certificates_in(both)[1:], pki.keys_in(both)
    assert pki.public_pem_of(certificate) == pki.public_pem(key)


def test_the_plan_of_an_endpoint_names_a_kubelet_behind_a_proxy():
    cluster, proxy = build.cluster(*ONE, "w2"), "https://127.0.0.1:6444"
    cluster.machines["w2"].servers["kubelet.conf"] = proxy
    plan = access.run(cluster, lambda each: preview(each, commands.ENDPOINT.goal, Limits())).plan
    [finding] = (each for each in plan.findings if layout.KUBELET_CONF in each.subject)
    assert finding.subject.endswith(" on w2")
    assert proxy in finding.message


def test_the_old_token_key_leaves_each_file_of_public_keys(tmp_path):
    cluster, other = build.cluster(*ONE), chains.public_pem(chains.new_key())
    node, flag = cluster.machines["cp1"], "    - --service-account-key-file="
    old = node.text(f"{PKI}/sa.pub")
    node.write(f"{PKI}/more.pub", other + old)
    edit_manifest(
        cluster, APISERVER, f"{flag}{PKI}/sa.pub", f"{flag}{PKI}/sa.pub\n{flag}{PKI}/more.pub"
    )
    run(commands.TOKEN_KEY, cluster, tmp_path)
    new = chains.public_pem(node.text(f"{PKI}/sa.key"))
    assert (node.text(f"{PKI}/sa.pub"), node.text(f"{PKI}/more.pub")) == (new, new + other)
    assert_sound(cluster)


def test_the_old_token_key_is_also_dropped_where_a_certificate_holds_it():
    certificate, key = chains.issue("service-accounts", (), datetime.now(UTC))
    assert pki.public_key_in(certificate) == chains.public_pem(key)


def test_a_controller_manager_with_a_token_key_of_its_own_is_refused(tmp_path):
    cluster, key = build.cluster(*ONE), chains.new_key()
    node = cluster.machines["cp1"]
    node.write(f"{PKI}/own.key", key)
    node.write(f"{PKI}/sa.pub", node.text(f"{PKI}/sa.pub") + chains.public_pem(key))
    edit_manifest(cluster, CONTROLLER_MANAGER, "/sa.key", "/own.key")
    node.start(APISERVER)
    with pytest.raises(RefusedError, match=r"own\.key holds another key"):
        run(commands.TOKEN_KEY, cluster, tmp_path)
    assert cluster.changes == []


@pytest.mark.parametrize("names", [(), ("front-proxy",)])
def test_one_key_for_two_cas_is_refused(names, tmp_path):
    cluster = build.cluster(*ONE)
    node = cluster.machines["cp1"]
    for kind in ("crt", "key"):
        node.write(f"{PKI}/front-proxy-ca.{kind}", node.text(f"{PKI}/ca.{kind}"))
    with pytest.raises(RefusedError, match=r"\[CannotRotate\] .*is also the CA"):
        run(commands.rotating_cas(*names), cluster, tmp_path)
    assert cluster.changes == []


def test_a_node_that_was_removed_in_a_rotation_does_not_bring_it_back(tmp_path):
    removed = after("add", commands.ENCRYPTION_KEY).machines["cp1"]
    kept = removed.glob(f"{layout.ROTATION_KEYS}*")  # `kubeadm reset` leaves these.
    cluster = example.cluster(*ONE)
    mishaps.add_machine(cluster, "cp2", "10.77.0.12")
    cluster.machines["cp2"].files |= {path: removed.files[path] for path in kept}
    run(commands.joining("cp2", "cp1"), cluster, tmp_path)
    assert "RotationOpen" not in findings_of(cluster)
    assert (len(kept), cluster.machines["cp2"].glob(f"{layout.ROTATION_KEYS}*")) == (3, [])


ENCRYPTION_CONFIG = f"{PKI}/encryption-config.yaml"
BY_HAND = "  - secretbox: {keys: [{name: mine, secret: " + "A" * 43 + "=}]}\n"


def test_a_key_that_was_added_by_hand_meanwhile_is_not_overwritten(tmp_path):
    cluster = after("add", commands.ENCRYPTION_KEY)
    node = cluster.machines["cp1"]
    begun = node.text(ENCRYPTION_CONFIG)
    node.write(ENCRYPTION_CONFIG, begun.replace("  - identity", f"{BY_HAND}  - identity"))
    node.start(APISERVER)
    with pytest.raises(KubehopError, match="other keys or resources than"):
        run(commands.ENCRYPTION_KEY, cluster, tmp_path)
    assert BY_HAND in node.text(ENCRYPTION_CONFIG)
    node.write(ENCRYPTION_CONFIG, f"\ufeff# Put back.\n{begun}".replace("\n", "\r\n"))
    node.start(APISERVER)
    run(commands.ENCRYPTION_KEY, cluster, tmp_path)
    assert node.text(ENCRYPTION_CONFIG).startswith("# Put back.")


def test_an_encryption_config_that_no_flag_names_is_not_overwritten(tmp_path):
    cluster = build.cluster(*ONE)
    cluster.machines["cp1"].write(ENCRYPTION_CONFIG, "The keys of last year's backups.")
    with pytest.raises(RefusedError, match=r"\[CannotRotate\] cp1:.*encryption-config"):
        run(commands.ENCRYPTION_KEY, cluster, tmp_path)
    assert cluster.changes == []


@pytest.mark.parametrize(("holders", "is_open"), [(["cp3"], False), (["cp1", "cp2"], True)])
def test_a_record_on_the_nodes_counts_only_if_most_have_it(holders, is_open):
    record = after("add", commands.ENCRYPTION_KEY).machines["cp1"].text(layout.ROTATION_FILE)
    cluster = build.cluster(*THREE)
    for name in holders:
        cluster.machines[name].write(layout.ROTATION_FILE, record)
    assert ("RotationOpen" in findings_of(cluster)) == is_open
