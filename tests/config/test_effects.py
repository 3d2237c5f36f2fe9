import pytest

from kubehop.config.changes.effects import effects
from kubehop.config.settings import assign, changes, overlay, unset

FLAG = "apiServer.extraArgs."


def after(settings, *expressions):
    return effects(settings, assign(settings, expressions))


def test_a_plain_change_takes_nothing_more(stored):
    new = assign(stored, [FLAG + "v=2", "kubelet.maxPods=200", "kubelet.cpuManagerPolicy=none"])
    assert len(changes(stored, new)) == 3
    found = effects(stored, new)
    assert (found.refusals, found.notes, found.drain) == ((), (), False)


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("kubernetesVersion=v1.32.3", "kubehop upgrade"),
        ("networking.serviceSubnet=10.0.0.0/16", "every Service"),
        ("networking.podSubnet=10.0.0.0/16", "podCIDR"),
        ("networking.dnsDomain=a.b", "token issuers"),
        ("controlPlaneEndpoint=a:1", "by itself"),
        ("certificatesDir=/a", "no certificate is moved"),
        ("etcd.local.dataDir=/a", "no data is moved"),
        ("etcd.local.extraArgs.data-dir=/a", "no data is moved"),
        ("etcd.external.endpoints=[https://a]", "local and external"),
        (FLAG + "advertise-address=10.0.0.1", "its own value"),
        ("kubelet.singleProcessOOMKill=true", "needs 1.32"),
    ],
)
def test_refusals(stored, expression, said):
    (refusal,) = after(stored, expression).refusals
    assert refusal.severity == "blocker"
    assert said in refusal.message + refusal.fix


def test_a_file_that_moves_etcd_is_refused_once(stored):
    text = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
    new = overlay(stored, text + "etcd: {external: {endpoints: [https://a]}}", "")
    assert [refusal.subject for refusal in effects(stored, new).refusals] == ["etcd"]


def test_dropping_encryption_is_refused(stored):
    old = assign(stored, [FLAG + "encryption-provider-config=/a"])
    assert not effects(stored, old).refusals
    (refusal,) = effects(old, unset(old, [FLAG + "encryption-provider-config"])).refusals
    assert (refusal.check, refusal.waivable) == ("EncryptionRemoved", True)


def test_a_policy_change_drains_and_sets_state_aside(stored):
    found = after(stored, "kubelet.cpuManagerPolicy=static", "kubelet.memoryManagerPolicy=Static")
    assert (found.drain, found.state_files) == (True, ("cpu_manager_state", "memory_manager_state"))
    static = assign(stored, ["kubelet.cpuManagerPolicy=static"])
    assert effects(static, stored).state_files == ("cpu_manager_state",)
    assert after(static, "kubelet.kubeReserved.cpu=1").state_files == ("cpu_manager_state",)
    assert not after(stored, "kubelet.kubeReserved.cpu=1").drain
    assert after(stored, "kubelet.topologyManagerScope=pod").drain


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        (FLAG + "enable-admission-plugins=AlwaysPullImages", "loses NodeRestriction"),
        (FLAG + "authorization-mode=Node,Webhook", "loses RBAC"),
        (FLAG + "service-account-issuer=https://a", "loses https://kubernetes.default"),
        ("controllerManager.extraArgs.controllers=*,token-cleaner-controller", "bootstrapsigner."),
        ("kubelet.evictionHard={nodefs.available: 5%}", "imagefs.available, nodefs.inodesFree"),
        (FLAG + "audit-policy-file=/a", "audit-log-path is not set"),
        (FLAG + "anonymous-auth=false", "probes"),
        ("kubelet.serverTLSBootstrap=true", "approved"),
        ("etcd.local.extraArgs.client-crl-file=/a", "etcd cannot see"),
        ("encryptionAlgorithm=RSA-4096", "from now on"),
        ("imageRepository=example.com", "pause image"),
    ],
)
def test_notes(stored, expression, said):
    (note,) = after(stored, expression).notes
    assert note.severity == "warning"
    assert said in note.message


def test_a_list_that_keeps_the_defaults_draws_no_note(stored):
    assert after(stored, FLAG + "enable-admission-plugins=A,NodeRestriction").notes == ()
