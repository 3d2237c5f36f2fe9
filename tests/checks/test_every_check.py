"""Every registered check is raised here by the product's own code.

A case spoils one thing in a sound cluster, and returns the findings. Where it can, it goes through
a planner, so that a check which is left out of `checks/suite.py` fails too.
"""

import asyncio
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kubehop.checks.outage import Symptoms, diagnose
from kubehop.checks.suite import check_upgrade
from kubehop.checks.workloads.obstacles import drain_obstacles, job_obstacles
from kubehop.config.settings import assign, unset
from kubehop.engine.converge import preview
from kubehop.errors import RefusedError
from kubehop.goals.defrag.planning import plan_defragmentation
from kubehop.goals.join.adapt import Adapter
from kubehop.goals.join.blueprint import Blueprint, Candidate
from kubehop.goals.join.checks import check_join
from kubehop.goals.recover.planning import Evidence, plan_recovery
from kubehop.goals.remove.planning import Leaver, plan_removal
from kubehop.model import layout
from kubehop.model.cluster.environment import ApiClient, Disk, HostEnvironment, HostFacts, Image
from kubehop.model.cluster.machine import EtcdPeer
from kubehop.model.cluster.packages import Offer, Package, Problem, Transaction
from kubehop.model.cluster.snapshot import BinaryAnswers, Objection, Rendered
from kubehop.model.cluster.usage import Placement, Requested, Selecting, Usage, Written
from kubehop.model.cluster.workloads import (
    Budget,
    Job,
    NodeCapacity,
    Pod,
    Requirement,
    Rules,
    Taint,
    Term,
    Webhook,
    Workloads,
)
from kubehop.model.layout import APISERVER, ETCD, KUBELET, SCHEDULER
from kubehop.model.planning import checks
from kubehop.model.planning.limits import Limits
from kubehop.model.planning.plan import Hop
from kubehop.model.planning.request import Request
from kubehop.model.planning.restore import Need
from kubehop.model.planning.steps import Confirm, Swap
from kubehop.model.records import Rotation
from kubehop.model.status import MirrorPod
from kubehop.model.value import to_json
from kubehop.model.version import Version
from kubehop.observe.fleet import fleet_warnings
from kubehop.observe.workloads import read_workloads
from kubehop.plan.restore.files import missing_files
from kubehop.plan.settings.history import Revision, begin, settings_of
from kubehop.plan.settings.planner import Proposal, plan_settings
from kubehop.plan.status import status_of, with_mirror_pods
from kubehop.plan.way_in import with_way_in_warnings
from kubehop.releases.catalog import NEWEST
from tests.checks.issuers import with_issuers
from tests.goals import commands
from tests.memory import access
from tests.memory.example import cluster as in_memory
from tests.memory.scripts.hosts import CONFIG as CONTAINERD
from tests.memory.secured import build
from tests.plan.example import (
    NEW,
    OLD,
    cluster,
    edited,
    node_of,
    planned,
    steps,
    with_field,
    with_file,
    with_flags,
    with_machine,
    with_node,
    with_object,
    with_stored,
)

RECORDED = replace(cluster("cp2", "w1"), obstacles=(), usage=None, surroundings=None)
# The recorded etcd runs a later patch than its image tag names.
MEMBER = replace(node_of(RECORDED, "cp2").etcd[0], version=Version(3, 5, 15))
SOUND = with_node(RECORDED, "cp2", etcd=(MEMBER,))
CP, WORKER = SOUND.nodes
CASES = {}


def raises(check):
    def register(case):
        CASES[check.name] = case
        return case

    return register


def case(check, function, *arguments, **keywords):
    raises(check)(partial(function, *arguments, **keywords))


@pytest.mark.parametrize("name", checks.REGISTRY)
def test_the_check_is_raised_as_its_description_says(name):
    assert name in CASES, f"Add a case that raises {name} to this file."
    check = checks.REGISTRY[name]
    severities = {finding.severity for finding in CASES[name]() if finding.is_from(check)}
    assert severities, f"The case of {name} does not raise it."
    for severity in severities:
        assert {"blocker": "blocks", "warning": "warns"}[severity] in check.description


def test_the_cluster_that_the_cases_spoil_raises_nothing():
    assert [*upgrade(), *change("scheduler.extraArgs.v=4"), *status_of(SOUND).findings] == []
    assert [*on_host(), *with_packages(), *draining(pod()), *of_fleet()] == []


def upgrade(snapshot=SOUND, **asked):
    return planned(snapshot, **asked).findings


# Health


def with_member(**fields):
    return with_node(SOUND, CP.name, etcd=(replace(MEMBER, **fields),))


sick_server = replace(CP.apiserver, problem="etcd failed")
case(checks.API_SERVER_UNHEALTHY, upgrade, with_node(SOUND, CP.name, apiserver=sick_server))
case(checks.ETCD_UNHEALTHY, upgrade, with_member(problem="it has no leader"))
case(checks.ETCD_QUOTA, upgrade, with_member(size=2**31 - 1))
case(checks.JOB_RUNNING, upgrade, with_machine(SOUND, "w1", job="swap"))
case(checks.JOB_STUCK, upgrade, with_machine(SOUND, "w1", stuck="swap"))
case(checks.NODE_NOT_READY, upgrade, with_node(SOUND, "w1", ready=False))
case(checks.NODE_UNREADABLE, upgrade, with_node(SOUND, "w1", machine=None, unreadable="No route."))


def test_a_member_that_our_own_job_restarts_is_not_called_broken():
    busy = with_machine(with_member(problem="it does not answer"), CP.name, job="swap")
    [fix] = [each.fix for each in upgrade(busy) if each.check == "EtcdUnhealthy"]
    assert "when that job has ended" in fix


@raises(checks.ETCD_DEFRAG_BUG)
def an_old_etcd_is_to_be_defragmented():
    return plan_defragmentation(SOUND, {CP.name: None}, finished=(), waivers=()).findings


def in_outage(snapshot, stopped=()):
    node = node_of(snapshot, CP.name)
    processes = {name: each for name, each in node.machine.processes.items() if name not in stopped}
    node = replace(node, machine=replace(node.machine, processes=processes))
    down = replace(snapshot, nodes=(node,), outage="No answer.")
    return diagnose(down, {CP.name: Symptoms((), {})})


PEERS = tuple(EtcdPeer(str(number), f"cp{number}") for number in (1, 2, 3))
LEADERLESS = with_member(problem="it has no leader", peers=PEERS)
case(checks.API_UNREACHABLE, in_outage, SOUND)
case(checks.COMPONENT_DOWN, in_outage, SOUND, stopped=[APISERVER])
case(checks.QUORUM_LOST, in_outage, LEADERLESS)
case(checks.CERTIFICATE_EXPIRED, in_outage, replace(SOUND, taken=SOUND.taken + timedelta(days=400)))


def recovery(revisions, answering):
    survivor = node_of(LEADERLESS, CP.name)
    return plan_recovery(LEADERLESS, survivor, Evidence(revisions, answering), ()).findings


case(checks.NODE_ALIVE, recovery, {CP.name: 5}, {"3": ["kubelet"]})
case(checks.STALE_SURVIVOR, recovery, {CP.name: 5, "cp1": 6}, {})


@raises(checks.NODE_IN_USE)
def the_kubeconfig_names_the_node_to_remove():
    snapshot = replace(SOUND, server=f"https://{CP.address}:6443")
    return plan_removal(snapshot, Leaver(CP.name, "uid", CP, None, "read"), ()).findings


def joining(name, unadapted=()):
    candidate = Candidate(name, "amd64", WORKER.machine, OLD, {})
    adapter = Adapter({WORKER.address: "10.77.0.99"}, "")
    return list(
        check_join(SOUND, Blueprint(candidate, WORKER, adapter, {}, (), {}, unadapted), False)
    )


case(checks.HOST_NOT_PREPARED, joining, WORKER.name)
case(checks.UNADAPTED_FILE, joining, "w9", ("/etc/haproxy/haproxy.cfg",))


@raises(checks.ETCD_LEARNER)
def external_etcd_with_a_learner():
    files = {path: file for path, file in CP.machine.files.items() if path != layout.path_of(ETCD)}
    snapshot = with_member(peers=(EtcdPeer("255", "etcd-4", learner=True),))
    return upgrade(with_node(snapshot, CP.name, machine=replace(CP.machine, files=files)))


# Nodes


def on_host(snapshot=SOUND, images=(), clients=(), **facts):
    hosts = {CP.name: HostFacts(clock=(0, 0)), "w1": HostFacts(**facts)}
    return upgrade(replace(snapshot, surroundings=HostEnvironment(hosts, {"w1": images}, clients)))


def expiring(name):
    certificate = replace(CP.machine.certificates[name], expires=SOUND.taken + timedelta(minutes=5))
    return upgrade(with_machine(SOUND, CP.name, certificates={name: certificate}))


def of_fleet(snapshot=SOUND, unlisted=(), strangers=(), annotations=()):
    async def get(*_, **__):
        return {"items": [{"metadata": {"annotations": dict.fromkeys(annotations, "")}}]}

    transport = SimpleNamespace(local_node=None, unmatched=lambda _: (unlisted, strangers))
    access = SimpleNamespace(transport=transport, pools=(), api=SimpleNamespace(get=get))
    return asyncio.run(fleet_warnings(access, snapshot.nodes))


full_disk = Disk("/", ("binaries",), 2**30, 0, 0)
windows = with_node(SOUND, "w1", labels={"kubernetes.io/os": "windows"})
scheduler_path = layout.path_of(SCHEDULER)
not_running = CP.text(scheduler_path).replace("elect=true", "elect=false")
direct_client = ApiClient("kube-proxy", CP.address, (CP.address,))

case(checks.CERTIFICATE_EXPIRY, expiring, "ca")
case(checks.KUBELET_CERTIFICATE, expiring, "kubelet.conf")
case(checks.CGROUP_V1, on_host, cgroup=1)
case(checks.CLOCK_SKEW, on_host, clock=(60, 61))
case(checks.CRI_SOCKET, on_host, socket="unix:///run/crio/crio.sock")
case(checks.DISK_SPACE, on_host, disks=(full_disk,), downloads=(NEW,))
case(checks.HOST_UNCHECKED, on_host, unreadable="It timed out.")
case(checks.IMAGE_PULL, on_host, images=(Image("pause", NEW, "absent", "not found"),))
case(checks.MISSING_TOOL, upgrade, with_machine(SOUND, "w1", missing_tools=("flock",)))
case(checks.MISSING_MODULE, on_host, missing_modules=("ip_vs",))
case(checks.SINGLE_ENDPOINT, on_host, cluster("cp1", "cp2", "w1"), clients=(direct_client,))
case(checks.CONTAINER_RUNTIME, upgrade, with_node(SOUND, "w1", runtime="containerd://1.5.0"))
case(checks.OLD_KERNEL, upgrade, with_node(SOUND, "w1", kernel="3.10.0"))
case(checks.REPEATED_KEY, upgrade, edited(SOUND, CP.name, SCHEDULER, "kind:", "kind: Job\nkind:"))
case(checks.NOT_LOADED, upgrade, with_file(SOUND, CP.name, scheduler_path, not_running))
case(checks.STRAY_MANIFEST, upgrade, with_file(SOUND, CP.name, f"{scheduler_path}~", not_running))
case(checks.CLUSTER_API, of_fleet, annotations=["cluster.x-k8s.io/machine"])
case(checks.HOST_NOT_IN_CLUSTER, of_fleet, strangers=["balancer"])
case(checks.NODE_NOT_IN_INVENTORY, of_fleet, unlisted=["w1"])
case(checks.WINDOWS_NODE, of_fleet, windows)


# Drains

WEB = {"matchLabels": {"app": "web"}}
ROOMS = tuple(NodeCapacity(name, {"name": name}, (), {}) for name in ("w1", "w2"))
ONLY_W1 = ((Term((Requirement("name", "In", ("w1",)),)),),)


def pod(node="w1", **fields):
    return replace(
        Pod("shop", f"web-{node}", node, {"app": "web"}, "ReplicaSet", "ready"), **fields
    )


def budget(name="web", **fields):
    return Budget("shop", name, WEB, **{"min_available": 1, "allowed": 1} | fields)


def webhook(covers_namespace):
    return Webhook("policy", "shop", WEB, covers_namespace, {})


def obstructed(obstacles):
    return upgrade(replace(SOUND, obstacles=tuple(obstacles)))


def draining(*pods, budgets=(), **fields):
    return obstructed(drain_obstacles(Workloads(pods, ROOMS, budgets, **fields), ["w1"]))


pinned, spare = pod(rules=Rules(affinity=ONLY_W1)), pod("w2")

case(checks.BARE_POD, draining, pod(controller=""))
case(checks.EMPTY_DIR_DATA, draining, pod(empty_dir=True))
case(checks.NOT_SAFE_TO_EVICT, draining, pod(protection="karpenter.sh/do-not-disrupt"))
case(checks.JOB_CANNOT_RETRY, draining, pod(job="shop/sum"), jobs={"shop/sum": Job(retries=0)})
case(checks.LOCAL_VOLUME, draining, pod(rules=Rules(volumes=ONLY_W1)))
case(checks.NOWHERE_TO_GO, draining, pinned)
case(checks.BUDGET_NEVER_MET, draining, pod(), budgets=(budget(),))
case(checks.BUDGET_MANAGED, draining, pod(), budgets=(budget(owned=True),))
case(checks.BUDGET_UNHEALTHY, draining, pod(), pod("w2", health="failing"), budgets=(budget(),))
case(checks.BUDGET_OVERLAP, draining, pod(), spare, budgets=(budget(), budget("other")))
case(
    checks.BUDGET_DEADLOCK,
    draining,
    *(pinned, replace(pinned, name="second"), spare),
    budgets=(budget(min_available=2),),
)
case(checks.WEBHOOK_DEADLOCK, draining, pod(), webhooks=(webhook(covers_namespace=True),))
case(checks.WEBHOOK_OUTAGE, draining, pod(), webhooks=(webhook(covers_namespace=False),))


@raises(checks.WAIVER_UNUSED)
def a_waiver_names_no_workload():
    return planned(SOUND, waivers=("EmptyDirData=shop/*",)).findings


@raises(checks.CREATE_JOB)
def every_node_is_tainted():
    tainted = [replace(room, taints=(Taint("gpu", "NoSchedule"),)) for room in ROOMS]
    return obstructed(job_obstacles(tainted))


@raises(checks.DEFERRED)
def a_drain_was_given_up():
    return status_of(with_node(SOUND, "w1", deferred="A budget allowed no eviction.")).findings


@raises(checks.WORKLOADS_UNREAD)
def nothing_may_be_listed():
    class Forbidden:
        def __getattr__(self, _):
            raise RefusedError("It is forbidden.")

    return obstructed(asyncio.run(read_workloads(Forbidden(), SOUND.taken))[1])


# Releases and the route

MASTER = "node-role.kubernetes.io/master"
FLOW = "flowcontrol.apiserver.k8s.io/v1beta3"


def at_release(version, snapshot=SOUND):
    """The recording has no render of that release, so its hop borrows the run of kubeadm."""
    return check_upgrade(snapshot, [Hop(version, tuple(steps(planned(SOUND), Confirm)), ())])


def using(**usage):
    return upgrade(replace(SOUND, usage=Usage(**usage)))


def answering(snapshot=SOUND, **answers):
    return upgrade(replace(snapshot, proofs={NEW: BinaryAnswers(**answers)}))


def rewritten(render, target, old, new, patch_only=False):
    """The render with other text for one target, as a setting or a patch would give it."""
    files = {node: dict(texts) for node, texts in render.files.items()}
    for texts in (texts for texts in files.values() if target in texts):
        plain, patched = texts[target].plain, texts[target].patched
        assert old in patched
        texts[target] = Rendered(
            plain if patch_only else plain.replace(old, new), patched.replace(old, new)
        )
    return replace(render, files=files)


def rendering(snapshot, version, *change, **options):
    render = rewritten(snapshot.renders[version], *change, **options)
    return replace(snapshot, renders=snapshot.renders | {version: render}, proofs={})


def with_kubelet(version, snapshot):
    return check_upgrade(snapshot, [Hop(version, (Swap("w1", version, (), kubelet=version),), ())])


VIP = "kind: Pod\nmetadata: {name: vip}\nspec: {serviceAccountName: vip}\n"
with_vip = with_file(SOUND, "w1", f"{layout.MANIFESTS}/vip.yaml", VIP)
with_selinux = replace(SOUND, surroundings=HostEnvironment({"w1": HostFacts(selinux=True)}))
case(checks.STATIC_POD_REFERENCE, with_kubelet, Version(1, 34, 3), with_vip)
case(checks.SELINUX_MOUNT, with_kubelet, Version(1, 37, 1), with_selinux)
case(checks.DAMAGING_RELEASE, at_release, Version(1, 32, 0))
case(checks.UNKNOWN_RELEASE, at_release, Version(1, NEWEST.minor + 1, 0))
case(checks.ETCD_VERSION, upgrade, rendering(SOUND, NEW, ETCD, "etcd:3.5.", "etcd:3.7."))
case(checks.KUBEADM_POLICY, answering, objections=(Objection("KubeadmPolicy", "No.", fatal=True),))
case(checks.PHASE_SELECTION, upgrade, skip=["preflight"])
case(checks.SKEW, upgrade, only=("node/kubelet",))
case(checks.REMOVED_API_APPLIED, using, written=(Written("kubectl", "a", FLOW, "FlowSchema", "a"),))
case(checks.REMOVED_API_IN_RELEASE, using, written=(Written("helm", "a", FLOW, "FlowSchema", "a"),))
case(checks.REMOVED_API_REQUESTED, using, requested=(Requested("cp2", FLOW, "a", NEW.series),))
case(checks.USAGE_UNREAD, using, unread={"Helm's secrets": "It is forbidden."})


@raises(checks.REMOVED_LABEL)
@raises(checks.REPLACED_TAINT)
def something_relies_on_the_master_role():
    usage = Usage(
        placements=(Placement("DaemonSet shop/agent", ({},), (MASTER,)),),
        selecting=(Selecting("Calico BGPPeer reflectors", MASTER, with_successor=False),),
        tainted={MASTER: (CP.name,)},
    )
    snapshot = with_node(SOUND, CP.name, labels=CP.labels | {MASTER: ""})
    return at_release(Version(1, 24, 3), replace(snapshot, usage=usage))


# Hand edits and patches

COMMAND = f"    - {SCHEDULER}\n"
flagged = with_flags(SOUND, CP.name, SCHEDULER, "--v=2")
prefix = ("    - kube-apiserver\n", "    - kube-apiserver\n    - --etcd-prefix=/other\n")

case(checks.BROKEN_PATCH, upgrade, rendering(SOUND, NEW, SCHEDULER, COMMAND, "", patch_only=True))
case(checks.EDIT_CONFLICT, upgrade, edited(SOUND, CP.name, SCHEDULER, "path: /healthz", "path: /a"))
case(checks.FLAGS_UNCHECKED, answering, flagged, unasked={SCHEDULER: "It is not in the folder."})
case(checks.STALE_SETTING, upgrade, with_stored(SOUND, featureGates={"IPv6DualStack": True}))
case(checks.TOKEN_ISSUER, upgrade, with_issuers(["a", "b"], ["b", "a"]))
case(checks.UNKNOWN_EDIT, upgrade, drop_edits=("00000000",))
case(checks.UNREADABLE_DATA, upgrade, rendering(SOUND, NEW, APISERVER, *prefix))


@raises(checks.COREFILE_CHANGE_MISSED)
def a_release_changes_a_plugin_that_was_edited():
    corefile = SOUND.data(layout.COREFILE)["Corefile"].replace("cache 30", "cache 60")
    return upgrade(with_field(SOUND, layout.COREFILE, "data|Corefile", corefile))


@raises(checks.PATCH_OVERRIDDEN)
def a_patch_sets_a_flag_that_was_edited():
    patch = (SCHEDULER, COMMAND, f"{COMMAND}    - --v=4\n")
    return upgrade(rendering(flagged, NEW, *patch, patch_only=True))


@raises(checks.REJECTED_FLAG)
def the_kubelet_has_a_removed_flag():
    kubelet = WORKER.machine.processes["kubelet"]
    processes = {"kubelet": replace(kubelet, argv=(*kubelet.argv, "--gone=1"))}
    snapshot = with_machine(SOUND, "w1", processes=processes)
    return answering(snapshot, rejected={"kubelet": {"--gone": "unknown flag"}})


@raises(checks.REJECTED_SETTING)
def kube_proxy_has_a_removed_mode():
    config = SOUND.data(layout.PROXY_CONFIG)["config.conf"].replace('mode: ""', "mode: userspace")
    return upgrade(with_field(SOUND, layout.PROXY_CONFIG, "data|config.conf", config))


# Packages

KUBELET_PACKAGE, CONNTRACK = Package("kubelet", "1.32.3-1.1"), Package("conntrack", "1.4.8")


def with_packages(manager="apt", installs=(), removes=(), **offer):
    kubelet = replace(WORKER.machine.binaries["kubelet"], package="kubelet", manager=manager)
    snapshot = with_machine(SOUND, "w1", binaries={"kubelet": kubelet})
    together = Transaction((KUBELET_PACKAGE, *installs), removes)
    return upgrade(replace(snapshot, offers={NEW: {"w1": Offer(together, **offer)}}))


case(checks.KUBELET_AHEAD_ON_DISK, with_packages, installed={"kubelet": "1.31.9-1.1"})
case(checks.PACKAGE_CONFLICT, with_packages, removes=("containerd",))
case(checks.PACKAGE_DEPENDENCIES, with_packages, installs=(CONNTRACK,))
case(checks.PACKAGE_HELD, with_packages, installs=(CONNTRACK,), held=("conntrack",))
case(checks.PACKAGED_KUBELET, with_packages, manager="")
case(checks.PACKAGE_FILE_EDITED, with_packages, edited=("/etc/default/kubelet",))
case(checks.PACKAGE_MISSING, with_packages, problem=Problem("missing", "There is no 1.32.3."))
case(checks.PACKAGE_REPOSITORY, with_packages, problem=Problem("repository", "It answers 404."))
case(checks.PACKAGES_UNREADABLE, with_packages, problem=Problem("unreadable", "It is locked."))


# Settings and certificates

ENCRYPTION = "apiServer.extraArgs.encryption-provider-config"


def change(*expressions, snapshot=SOUND, old=None, new=None, render=None, **proposed):
    old, recorded = old or settings_of(snapshot), snapshot.renders[OLD]
    new = new or assign(old, expressions)
    keys = [expression.partition("=")[0] for expression in expressions]
    proposal = Proposal(old, new, render or recorded, recorded, False, keys=keys, **proposed)
    return plan_settings(snapshot, Request(OLD), proposal).plan.findings


case(checks.CGROUP_DRIVER, change, "kubelet.cgroupDriver=systemd")
case(checks.DEFAULT_REPLACED, change, "apiServer.extraArgs.authorization-mode=Webhook")
case(checks.ETCD_IMAGE_TAG, change, "etcd.local.imageTag=3.5.21-0")
case(checks.LATER_CERTIFICATES, change, "certificateValidityPeriod=100h")
case(checks.NODE_SPECIFIC_SETTING, change, "apiServer.extraArgs.advertise-address=10.0.0.1")
case(checks.PINNED_IMAGE, change, "dns.imageTag=v1.11.1")
case(checks.RELATED_SETTING, change, "apiServer.extraArgs.anonymous-auth=false")
case(checks.SETTING_TOO_NEW, change, "kubelet.singleProcessOOMKill=true")
case(checks.UNMOUNTED_FILE, change, "etcd.local.extraArgs.trusted-ca-file=/srv/ca.crt")
case(checks.UNSAFE_SETTING, change, "networking.serviceSubnet=10.0.0.0/16")
case(checks.VERSION_CHANGE, change, "kubernetesVersion=v1.32.3")
case(checks.EXTERNAL_CA, upgrade, with_machine(SOUND, CP.name, signers=("etcd/ca",)))


@raises(checks.ENCRYPTION_REMOVED)
def the_encryption_config_is_unset():
    old = assign(settings_of(SOUND), [f"{ENCRYPTION}=/etc/enc/enc.yaml"])
    return change(old=old, new=unset(old, [ENCRYPTION]))


@raises(checks.MISSING_FILE)
def a_flag_names_a_file_that_is_not_there():
    path = "/etc/kubernetes/pki/scheduler.yaml"
    render = rewritten(SOUND.renders[OLD], SCHEDULER, COMMAND, f"{COMMAND}    - --config={path}\n")
    digests = {CP.name: {path: "absent"}}
    return change(f"scheduler.extraArgs.config={path}", render=render, digests=digests)


@raises(checks.NEEDED_FILE)
def a_backup_lacks_a_file_that_a_flag_names():
    need = Need("/etc/audit/policy.yaml", "kube-apiserver's --audit-policy-file", "input", "file")
    return missing_files(CP.name, [need], writes={}, present={})


@raises(checks.PATCHED_SETTING)
def a_patch_sets_the_flag():
    patch = (SCHEDULER, COMMAND, f"{COMMAND}    - --v=2\n")
    snapshot = rendering(flagged, OLD, *patch, patch_only=True)
    return change("scheduler.extraArgs.v=4", snapshot=snapshot)


@raises(checks.SETTING_OVERRIDDEN)
def a_flag_outranks_the_kubelets_config():
    kubelet = WORKER.machine.processes["kubelet"]
    processes = {"kubelet": replace(kubelet, argv=(*kubelet.argv, "--max-pods=50"))}
    return change("kubelet.maxPods=200", snapshot=with_machine(SOUND, "w1", processes=processes))


@raises(checks.SHADOWED)
def a_patch_outranks_the_shared_kubelet_config():
    kind = "kind: KubeletConfiguration\n"
    render = rewritten(SOUND.renders[OLD], KUBELET, kind, f"{kind}maxPods: 50\n", patch_only=True)
    return change("kubelet.maxPods=200", render=render)


@raises(checks.NO_WAY_IN)
def a_kubelet_restarts_with_no_ssh():
    return with_way_in_warnings(planned(SOUND), control_planes=3).findings


@raises(checks.API_ALONE)
def only_a_mirror_pod_tells_of_an_unread_node():
    unread = replace(SOUND, nodes=tuple(replace(node, machine=None) for node in SOUND.nodes))
    mirrors = {(SOUND.nodes[0].name, SCHEDULER): MirrorPod(OLD, ready=False)}
    return with_mirror_pods(status_of(unread), mirrors).findings


@raises(checks.UNFINISHED_CHANGE)
def a_change_of_settings_was_cut_off():
    old = settings_of(SOUND)
    revision = Revision(1, "", "", "set", "", old, assign(old, ["kubelet.maxPods=200"]), {})
    return upgrade(with_object(SOUND, layout.HISTORY, begin(SOUND, revision).after))


# Rotations


def rotation(command, spoil):
    cluster = build.cluster("cp1", "w1")
    spoil(cluster)
    return access.run(cluster, lambda each: preview(each, command.goal, Limits())).plan.findings


case(checks.NODE_LEFT_BEHIND, rotation, commands.CAS, lambda c: c.machines["w1"].power_off())
case(checks.OLD_TOKEN_IN_USE, rotation, commands.TOKEN_KEY, build.use_token_secret)
case(checks.ENDPOINT_UNREACHABLE, rotation, commands.ENDPOINT, lambda c: c.names.clear())


def bare_pod_from_yesterday(cluster):
    build.add_pod(cluster, "debug", "w1")
    yesterday = cluster.clock.now - timedelta(days=1)
    cluster.api.get("pods", "debug")["metadata"]["creationTimestamp"] = yesterday.isoformat()


case(checks.OLD_CA_IN_USE, rotation, commands.CAS, bare_pod_from_yesterday)


@raises(checks.CANNOT_ROTATE)
def a_new_key_is_asked_for_an_expired_ca():
    cluster = build.cluster("cp1", "w1", expired=("front-proxy-ca",))
    return access.run(
        cluster, lambda each: preview(each, commands.CAS.goal, Limits())
    ).plan.findings


@raises(checks.OLD_ENDPOINT_IN_USE)
def a_network_plugin_names_the_old_endpoint():
    metadata = {"name": "cilium-config", "namespace": "kube-system"}
    config = {"metadata": metadata, "data": {"k8s-service-host": "10.77.0.1"}}
    findings = rotation(commands.ENDPOINT, lambda c: c.api.create("configmaps", config))
    assert [each.subject for each in findings] == ["configmap kube-system/cilium-config"]
    return findings


@raises(checks.ROTATION_OPEN)
def an_upgrade_comes_in_the_midst_of_a_rotation():
    record = to_json(Rotation("encryption-key", SOUND.taken, {})).decode()
    return upgrade(with_object(SOUND, layout.ROTATION, {"data": {"rotation.json": record}}))


# Reboots and the runtime


def upkeep(command, path, text):
    cluster = in_memory("cp1", "w1")
    cluster.machines["w1"].write(path, text)
    return access.run(cluster, lambda each: preview(each, command.goal, Limits())).plan.findings


case(checks.LOST_AT_BOOT, upkeep, commands.REBOOT, "/etc/fstab", "/swap.img none swap sw 0 0")
case(checks.RUNTIME_CONFIG, upkeep, commands.RUNTIME, CONTAINERD, 'snapshotter = "aufs"')
case(checks.RUNTIME_STEP, upkeep, commands.rolling(runtime=Version(1, 6, 9)), CONTAINERD, "")
