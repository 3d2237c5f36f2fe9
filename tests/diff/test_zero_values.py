"""Zero and empty are the same as unset only where the real component says so."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from kubehop import yamlio
from kubehop.config.meaning import differences
from kubehop.config.schema import API_VERSIONS, ListOf, MapOf, Struct, schema
from kubehop.diff.compare import compare
from kubehop.diff.merge import apply_edits

KUBELET, PROXY = "KubeletConfiguration", "KubeProxyConfiguration"
CLUSTER, INIT = "ClusterConfiguration", "InitConfiguration"
VERSIONS = ("1.31.4", "1.33.4")
# As nobody and with no network. That user cannot reach the binary by its path.
CONFINED = 'exec 3<"$0"; exec unshare --net chroot --userspec=65534:65534 / /proc/self/fd/3 "$@"'


def bare(kind, **fields):
    return {"apiVersion": API_VERSIONS[kind][-1], "kind": kind, **fields}


def fields_of(kind):
    return schema(kind, API_VERSIONS[kind][-1].partition("/")[2])


def by_diff(kind, **fields):
    return [each.label for each in compare(bare(kind), bare(kind, **fields))]


def by_settings(kind, **fields):
    return [each.label for each in differences({}, fields, fields_of(kind))]


def zeros_taken_for_unset(record, is_seen):
    """Every field at its zero value, except those where `is_seen` finds a difference."""
    zeros = {}
    for name, shape in record.fields.items():
        if isinstance(shape, Struct):
            zero = zeros_taken_for_unset(shape, lambda inner, name=name: is_seen({name: inner}))
        elif isinstance(shape, ListOf | MapOf):
            zero = [] if isinstance(shape, ListOf) else {}
        else:
            zero = next(filter(shape.accepts, ("0s", False, 0, "")), None)
            zero = "" if zero == "0s" and shape.accepts("") else zero
        if zero is not None and not is_seen({name: zero}):
            zeros[name] = zero
    return zeros


def run(program, document, *arguments):
    """What it printed, and then what it wrote to {}/out."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        Path(folder, "in").write_text(yamlio.dump(document))
        Path(folder, "in").chmod(0o644)
        words = [word.format(folder) for word in arguments]
        command = ["sh", "-c", CONFINED, program, *words]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        out = Path(folder, "out")
        return done.stderr.replace(folder, ""), out.read_text() if out.exists() else ""


def in_effect(binaries, document):
    """The configuration once the real program has filled in its defaults."""
    if document["kind"] == KUBELET:  # It logs that, and ends for want of a kubeconfig.
        files = ("--config={}/in", "--kubeconfig={}/none", "--root-dir={}/root", "--cert-dir={}")
        log, _ = run(binaries / "kubelet", document, "-v=5", *files)
        logged = re.search(r"configuration=<\n(.*?)\n >", log, re.DOTALL)
        assert logged, log[-2000:]
        config = json.loads(logged[1])
        return without_empties(config) | {"traces": config["Tracing"] is not None}
    if document["kind"] == PROXY:
        words = ("--config={}/in", "--write-config-to={}/out")
        log, written = run(binaries / "kube-proxy", document, *words)
    else:
        words = ("config", "migrate", "--old-config={}/in", "--new-config={}/out")
        log, written = run(binaries / "kubeadm", document, *words)
    assert written, log
    return without_empties(
        next(each for each in yamlio.load_all(written, "") if each["kind"] == document["kind"])
    )


def required(kind, version):
    """What kubeadm would otherwise ask the network for."""
    return {
        CLUSTER: {"kubernetesVersion": f"v{version}"},
        INIT: {"localAPIEndpoint": {"advertiseAddress": "192.0.2.1"}},
    }.get(kind, {})


def without_empties(config):
    """Once defaults are in, a nil map or list acts as an empty one."""
    pruned = {k: without_empties(v) if isinstance(v, dict) else v for k, v in config.items()}
    return {
        name: value
        for name, value in pruned.items()
        if value not in (None, {}, []) and name != "bootstrapTokens"  # A new one each time.
    }


@pytest.mark.real
@pytest.mark.parametrize("reader", [by_diff, by_settings])
@pytest.mark.parametrize("kind", [KUBELET, PROXY, CLUSTER, INIT])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_zero_that_is_taken_for_unset_has_no_effect(binaries, version, kind, reader):
    zeros = zeros_taken_for_unset(fields_of(kind), lambda fields: reader(kind, **fields))
    assert len(zeros) > 3
    zeros.get("etcd", {}).pop("external", None)  # It cannot stand beside `local`.
    needed = required(kind, version)
    plain, zeroed = (bare(kind, **fields | needed) for fields in ({}, zeros))
    assert in_effect(binaries(version), zeroed) == in_effect(binaries(version), plain)


def defaults_of(record):
    nested = {n: defaults_of(f) for n, f in record.fields.items() if isinstance(f, Struct)}
    own = {n: f.default for n, f in record.fields.items() if f.default is not None}
    return own | {name: values for name, values in nested.items() if values}


@pytest.mark.real
@pytest.mark.parametrize("kind", [KUBELET, PROXY, CLUSTER, INIT])
def test_the_defaults_in_the_schemas_are_the_real_ones(binaries, kind):
    version, defaults = VERSIONS[-1], defaults_of(fields_of(kind))
    assert defaults
    plain, spelled = bare(kind, **required(kind, version)), bare(kind, **defaults)
    spelled = apply_edits(spelled, compare(bare(kind), plain))
    assert in_effect(binaries(version), spelled) == in_effect(binaries(version), plain)


COUNTING = [
    (KUBELET, {"evictionHard": {}}),
    (KUBELET, {"enforceNodeAllocatable": []}),
    (KUBELET, {"resolvConf": ""}),
    (KUBELET, {"tracing": {}}),
    (KUBELET, {"evictionSoftGracePeriod": {"memory.available": "0s"}}),
    (PROXY, {"conntrack": {"tcpCloseWaitTimeout": "0s"}}),
    (PROXY, {"conntrack": {"tcpEstablishedTimeout": "0s"}}),
    (PROXY, {"iptables": {"localhostNodePorts": False}}),
]


@pytest.mark.parametrize(("kind", "fields"), COUNTING, ids=str)
def test_a_zero_that_counts_is_a_difference_that_can_be_made_and_undone(kind, fields):
    assert by_diff(kind, **fields) == by_settings(kind, **fields) != []
    unset, zeroed = bare(kind), bare(kind, **fields)
    assert apply_edits(unset, compare(unset, zeroed)) == zeroed
    assert apply_edits(zeroed, compare(zeroed, unset)) == unset


@pytest.mark.real
@pytest.mark.parametrize(("kind", "fields"), COUNTING, ids=str)
def test_a_zero_that_counts_has_an_effect(binaries, kind, fields):
    plain, zeroed = (in_effect(binaries(VERSIONS[0]), bare(kind, **f)) for f in ({}, fields))
    assert plain != zeroed


def test_thresholds_are_still_compared_one_by_one():
    """Their edit IDs go by that."""
    thresholds = {"memory.available": "1Gi", "nodefs.available": "5%"}
    assert by_diff(KUBELET, evictionHard=thresholds) == [f"evictionHard.{k}" for k in thresholds]
