"""kubeadm's rules. Source: cmd/kubeadm/app/apis/kubeadm/validation, and the binaries to 1.34."""

import re
from collections.abc import Callable
from typing import Any

from kubehop.config.formats import Network, host_and_port, is_dns_name, is_url, networks, scheme
from kubehop.config.rules.rule import Rule
from kubehop.model.value import Document
from kubehop.model.version import Version
from kubehop.releases.catalog import removals

_GATES_SINCE = {
    "IPv6DualStack": 23,
    "PublicKeysECDSA": 23,
    "RootlessControlPlane": 23,
    "UnversionedKubeletConfigMap": 23,
    "EtcdLearnerMode": 27,
    "UpgradeAddonsBeforeControlPlane": 28,
    "WaitForAllControlPlaneComponents": 30,
    "ControlPlaneKubeletLocalMode": 31,
    "NodeLocalCRISocket": 32,
}
"""The first minor with each of kubeadm's own gates. `releases` says when each goes."""
_VERSION = (
    r"((release|ci)/)?(v?(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-[-\w.]+)?(\+[-\w.]+)?"
    r"|(latest|stable)(-[1-9](\.[1-9]\d?)?)?)"
)
_ETCD_FILES = "etcd.external.caFile etcd.external.certFile etcd.external.keyFile"
_NODE_MASK = "node-cidr-mask-size-ipv4 or node-cidr-mask-size-ipv6 in controllerManager.extraArgs"


def _unlike(pattern: str) -> Callable[[str], bool]:
    return lambda text: not re.fullmatch(pattern, text, re.ASCII)


def _is_removed(gate: str, minor: int) -> bool:
    return any(gate in removed.kubeadm_gates for _, removed in removals(Version(1, minor)))


def _subnets(text: str) -> list[Network]:
    return networks(text) or []


def _flag(arguments: Any, name: str) -> str:
    """Return the last value of an extra argument, in either API version's form."""
    if isinstance(arguments, list):
        arguments = {each["name"]: each.get("value") for each in arguments}
    return (arguments or {}).get(name) or ""


def _node_bits(subnets: str, arguments: Any) -> list[int]:
    """Return how many bits of each pod subnet number the nodes. Below 0, not one node fits."""
    if _flag(arguments, "allocate-node-cidrs") == "false":
        return []
    bits = []
    for subnet in _subnets(subnets):
        default = "24" if subnet.version == 4 else "64"
        mask = _flag(arguments, f"node-cidr-mask-size-ipv{subnet.version}") or default
        bits.append(int(mask) - subnet.prefixlen if re.fullmatch(r"\+?[0-9]{1,9}", mask) else -1)
    return bits


def _subnet_rules(field: str) -> tuple[Rule, ...]:
    return (
        Rule(
            field,
            lambda text: len({each.version for each in _subnets(text)}) < len(_subnets(text)),
            "has two subnets of one IP family. Give one subnet, or one of IPv4 and one of IPv6.",
        ),
        Rule(
            field,
            lambda text: any(each.num_addresses < 16 for each in _subnets(text)),
            "is too small in {0}. Use a prefix of /28 or shorter, or /124 for IPv6.",
        ),
    )


def _token(field: str) -> Rule:
    return Rule(
        field,
        _unlike(r"[a-z0-9]{6}\.[a-z0-9]{16}"),
        "is not a bootstrap token. Make one with `kubeadm token generate`.",
    )


def _certificate_key(field: str) -> Rule:
    return Rule(
        field,
        _unlike("[0-9a-fA-F]{64}"),
        "is not 64 hexadecimal digits. Make a key with `kubeadm certs certificate-key`.",
        since=29,
    )


def _etcd_url(field: str, since: int) -> Rule:
    return Rule(
        f"{field}.* {_ETCD_FILES}",
        lambda url, *_: not is_url(url),
        "is not a URL. Write it as https://HOST:2379.",
        since,
    )


def _lacks(*names: str) -> Callable[[Document], bool]:
    return lambda section: not any(section.get(name) for name in names)


_CLUSTER = (
    Rule(
        "kubernetesVersion",
        _unlike(_VERSION),
        "is {0}, which is no release. Write it with its patch, such as v1.33.4.",
    ),
    Rule(
        "featureGates.*",
        lambda gate: gate not in _GATES_SINCE,
        "is not one of kubeadm's own gates. Put a component's gate in its feature-gates flag, or "
        "in the kubelet's featureGates.",
    ),
    Rule(
        "featureGates.* minor",
        lambda gate, minor: _GATES_SINCE.get(gate, 0) > minor,
        "is too new for kubeadm {release}. Remove it, or upgrade first.",
    ),
    Rule("featureGates.* minor", _is_removed, "is gone from kubeadm {release}. Remove it."),
    Rule(
        "encryptionAlgorithm",
        lambda name: name == "ECDSA-P384",
        "is {0}, which kubeadm {release} lacks. Use ECDSA-P256, or upgrade to 1.34 first.",
        until=33,
    ),
    *_subnet_rules("networking.serviceSubnet"),
    *_subnet_rules("networking.podSubnet"),
    Rule(
        "networking.serviceSubnet",
        lambda text: any(each.num_addresses > 2**20 for each in _subnets(text)),
        "is too large in {0}. Use a prefix of /12 or longer, or /108 for IPv6.",
    ),
    Rule(
        "networking.podSubnet controllerManager.extraArgs",
        lambda *values: any(bits < 0 for bits in _node_bits(*values)),
        "is {0}, which cannot hold one node's subnet: /24 by default, or /64 for IPv6. Make it "
        f"larger, or correct {_NODE_MASK}.",
    ),
    Rule(
        "networking.podSubnet controllerManager.extraArgs",
        lambda *values: any(bits > 16 for bits in _node_bits(*values)),
        "is {0}, which is over 16 bits larger than a node's subnet: /24 by default, or /64 for "
        f"IPv6. Make it smaller, or correct {_NODE_MASK}.",
    ),
    _etcd_url("etcd.external.endpoints", since=23),
    _etcd_url("etcd.external.httpEndpoints", since=35),
    Rule(
        f"etcd.external.endpoints.* {_ETCD_FILES}",
        lambda url, *paths: scheme(url) != "https" and any(paths),
        "must start with https://, because certificate files are set. Correct it.",
    ),
    Rule("etcd.external", _lacks("endpoints"), "has no endpoints. Add one for each member.", 37),
    Rule(
        "etcd.external.certFile etcd.external.keyFile etcd.external.caFile",
        lambda _, key, ca: not (key and ca),
        "needs keyFile and caFile beside it. Set all three.",
    ),
    Rule(
        "etcd.external.keyFile etcd.external.certFile",
        lambda _, certificate: not certificate,
        "needs certFile and caFile beside it. Set all three.",
    ),
)

_NODE_NAME = Rule(
    "nodeRegistration.name",
    lambda name: not is_dns_name(name.strip().lower()),
    "is {0}, which is not a DNS name. Use only letters, digits, dashes and dots.",
)

_INIT = (
    _NODE_NAME,
    _certificate_key("certificateKey"),
    _token("bootstrapTokens.*.token"),
    Rule(
        "bootstrapTokens.*.usages",
        lambda usages: set(usages) - {"signing", "authentication"},
        "may hold only signing and authentication. Remove the rest.",
    ),
    Rule(
        "bootstrapTokens.*.usages",
        lambda usages: "authentication" not in usages,
        "lacks authentication, which the token's groups need. Add it.",
    ),
    Rule(
        "bootstrapTokens.*.groups",
        lambda groups: any(map(_unlike("system:bootstrappers:[-a-z0-9:]{0,255}[a-z0-9]"), groups)),
        "may hold only groups such as system:bootstrappers:NAME, in lower case. Correct them.",
    ),
    Rule(
        "bootstrapTokens.*.expires",
        bool,
        "cannot stand beside a ttl, and kubeadm always adds one. Use ttl alone.",
    ),
)

_JOIN = (
    _NODE_NAME,
    _certificate_key("controlPlane.certificateKey"),
    _token("discovery.bootstrapToken.token"),
    _token("discovery.tlsBootstrapToken"),
    Rule(
        "discovery discovery.bootstrapToken discovery.file",
        lambda _, token, file: (token is None) == (file is None),
        "needs either bootstrapToken or file. Give just one of them.",
        even_unset=True,
    ),
    Rule(
        "discovery.bootstrapToken",
        lambda section: not (section.get("token") and section.get("apiServerEndpoint")),
        "needs a token and an apiServerEndpoint. `kubeadm token create --print-join-command` "
        "prints both.",
    ),
    Rule(
        "discovery.bootstrapToken",
        _lacks("caCertHashes", "unsafeSkipCAVerification"),
        "has no caCertHashes. `kubeadm token create --print-join-command` prints the hash.",
    ),
    Rule(
        "discovery.bootstrapToken.apiServerEndpoint",
        lambda text: not host_and_port(text),
        "must be HOST:PORT, such as api.example.com:6443. Correct it.",
    ),
    Rule("discovery.file", _lacks("kubeConfigPath"), "has no kubeConfigPath. Add it."),
    Rule(
        "discovery.file.kubeConfigPath",
        lambda path: scheme(path) not in ("", "https"),
        "must be a path or an https:// URL. Correct it.",
    ),
    Rule(
        "caCertPath", _unlike(r"/.*\.crt"), "must be an absolute path ending in .crt. Correct it."
    ),
)

_UPGRADE = tuple(
    Rule(
        f"{section}.patches",
        lambda patches: not (patches.get("directory") or "").startswith("/"),
        "needs an absolute path as its directory. Correct it, or remove the section.",
    )
    for section in ("apply", "node")
)

RULES = {
    "ClusterConfiguration": _CLUSTER,
    "InitConfiguration": _INIT,
    "JoinConfiguration": _JOIN,
    "UpgradeConfiguration": _UPGRADE,
}
