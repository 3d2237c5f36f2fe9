"""The kubeadm config file that describes one node of the cluster to one release's kubeadm."""

from collections.abc import Sequence

from kubehop import yamlio
from kubehop.config.convert import GROUP, api_of, convert
from kubehop.facts.endpoints import advertised, cri_socket
from kubehop.model.cluster.snapshot import Node
from kubehop.model.value import Document
from kubehop.model.version import Version
from kubehop.releases.catalog import release, removals

PATCHES_DIR = "/run/kubehop/patches"


def node_config(
    cluster: Document,
    node: Node,
    version: Version,
    extra: Sequence[Document] = (),
    patches: bool = False,
) -> str:
    """Write the config file. `cluster` is a ClusterConfiguration, `extra` component configs."""
    return yamlio.dump(*config_documents(cluster, node, version, extra, patches))


def config_documents(
    cluster: Document, node: Node, version: Version, extra: Sequence[Document], patches: bool
) -> list[Document]:
    facts = release(version)
    # v1beta2 has no place for patches.
    readable = api_of(cluster) in set(facts.config_apis) - {"v1beta2"}
    api = api_of(cluster) if readable else facts.stored_config_api
    stored = Version.reported(str(cluster.get("kubernetesVersion")))
    cluster = convert(cluster, api) | {"kubernetesVersion": f"v{version}"}
    for minor in range(stored.minor if stored else version.minor, version.minor):
        passed = release(Version(version.major, minor + 1))
        if moved := passed.moved_repositories.get(cluster.get("imageRepository", "")):
            cluster["imageRepository"] = moved
    if gates := cluster.get("featureGates"):  # kubeadm refuses a config with a gate that is gone.
        gone = {gate for _, removed in removals(version) for gate in removed.kubeadm_gates}
        cluster["featureGates"] = {gate: on for gate, on in gates.items() if gate not in gone}
    init: Document = {
        "apiVersion": f"{GROUP}/{api}",
        "kind": "InitConfiguration",
        "nodeRegistration": {"name": node.name, "criSocket": cri_socket(node)},
    }
    if node.control_plane:
        address, port = advertised(node)
        init["localAPIEndpoint"] = {"advertiseAddress": address, "bindPort": port}
    if patches:
        init["patches"] = {"directory": PATCHES_DIR}
    return [init, cluster, *extra]
