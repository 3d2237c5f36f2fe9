"""What kubeadm does inside a job: `upgrade apply`, `upgrade node`, and certificates."""

from kubehop import yamlio
from kubehop.kubeadm.render import objects_in
from kubehop.model import layout
from kubehop.model.cluster.machine import signer_of
from tests.memory import pki
from tests.memory.renders import render

ENDPOINT = "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"
UPLOADS = {"upload-config/kubeadm": "kubeadm-config", "upload-config/kubelet": "kubelet-config"}


def upgrade(cluster, machine, inputs):
    """Run `kubeadm upgrade`, and return what it prints."""
    if not machine.control_plane:
        return ""
    version, arguments = machine.version_of(inputs["kubeadm"]), inputs["arguments"].split()
    options = dict(word.partition("=")[::2] for word in arguments)
    skipped = options.get("--skip-phases", "").split(",")
    assert "addon" in skipped, "the kubeadm in memory cannot upgrade the addons"
    stored = stored_document(cluster, "kubeadm-config")
    if "apply" in arguments:
        stored["kubernetesVersion"] = f"v{version}"
    configs = [init_configuration(machine), stored]
    report = compare_manifests(machine, version, configs, inputs)
    if "apply" in arguments:
        config = yamlio.dump(*configs, stored_document(cluster, "kubelet-config"))
        objects = objects_in(render(version, "objects", {"config.yaml": config})["dry-run.txt"])
        for name in (name for phase, name in UPLOADS.items() if phase not in skipped):
            data = yamlio.load(objects[f"configmap/{name}"], name)["data"]
            cluster.api.patch("configmaps", name, {"data": data})
    return report


def compare_manifests(machine, version, configs, inputs):
    """Name the manifests that are, byte for byte, what the real kubeadm would write."""
    patches = {name: text for name, text in inputs.items() if name.startswith("patches/")}
    rendered = render(version, "manifests", {"config.yaml": yamlio.dump(*configs), **patches})
    return "".join(
        f"[upgrade/staticpods] Current and new manifests of {part} are equal, skipping upgrade\n"
        for part in layout.STATIC_PODS
        if rendered[f"{part}.yaml"]
        == inputs.get(f"stand-ins/{part}.yaml", machine.text(layout.path_of(part)))
    )


def stored_document(cluster, name):
    [text] = cluster.api.get("configmaps", name)["data"].values()
    return yamlio.load(text, name)


def init_configuration(machine):
    endpoint = machine.manifest(layout.APISERVER)["metadata"]["annotations"][ENDPOINT]
    return {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": endpoint.rpartition(":")[0]},
        "nodeRegistration": {
            "name": machine.name,
            "criSocket": "unix:///run/containerd/containerd.sock",
        },
        "patches": {"directory": "patches"},
    }


def renew_certificates(machine, inputs):
    """Do what certify.sh does with `kubeadm certs renew`."""
    machine.counts["renew"] += 1
    for name, pem in machine.certificates().items():
        spared = (signer_of(name), "kubelet.conf", inputs.get("renew-later"))
        if name not in spared and inputs.get("renew-only", name) == name:
            old = pki.read(pem)
            new = pki.issue(old.subject, old.names, machine.clock.now)
            machine.set_certificate(name, new)


def reissue_certificates(machine, inputs):
    """Return the entries that certify.sh adds to a job's files/. Only apiserver.crt is known."""
    entries = {}
    for name in (name for name in inputs if name.startswith("reissue/")):
        assert name == "reissue/apiserver.yaml", f"the kubeadm in memory cannot make {name}"
        names = yamlio.load_all(inputs[name], name)[1]["apiServer"]["certSANs"]
        entries["files/apiserver-crt.new"] = pki.issue("kube-apiserver", names, machine.clock.now)
        entries["files/apiserver-key.new"] = "a new key"
    return entries


def certify_for_join(machine, inputs):
    """Do what kubeadm/shell/join.sh does."""
    names = yamlio.load_all(inputs["config.yaml"], "config.yaml")[1]["apiServer"]["certSANs"]
    for name, _, server in map(str.split, inputs["servers"].splitlines()):
        machine.servers[f"{name}.conf"] = server
    for path in inputs["stale"].splitlines():
        name = path.removeprefix("/etc/kubernetes/").removeprefix("pki/").removesuffix(".crt")
        if path.endswith(".key"):
            machine.write(path, "its own key")
        else:
            own = names if name == "apiserver" else ()
            machine.set_certificate(name, pki.issue(name, own, machine.clock.now))
