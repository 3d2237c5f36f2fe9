"""The registry: every check that kubehop can report. docs/reference/checks.md is generated from it.

The names are public, since `--waive` takes them and JSON output holds them.
"""

from kubehop.model.planning.finding import Check

_HEALTH = "Health"

API_SERVER_UNHEALTHY = Check(
    "ApiServerUnhealthy", _HEALTH, "blocks when an API server is not ready"
)
ETCD_UNHEALTHY = Check(
    "EtcdUnhealthy",
    _HEALTH,
    "blocks when an etcd member is not healthy, or belongs to no node; warns if that is no risk",
)
API_UNREACHABLE = Check(
    "ApiUnreachable", _HEALTH, "warns in `status` when API servers are ready, but cannot be used"
)
CERTIFICATE_EXPIRED = Check(
    "CertificateExpired",
    _HEALTH,
    "warns in `status` of expired certificates; blocks a rescue that needs them",
)
COMPONENT_DOWN = Check(
    "ComponentDown", _HEALTH, "warns in `status` when a static pod or a kubelet does not run"
)
QUORUM_LOST = Check(
    "QuorumLost",
    _HEALTH,
    "warns when too few etcd members run; blocks `nodes remove` if too few would be left",
)
NODE_ALIVE = Check(
    "NodeAlive",
    _HEALTH,
    "blocks when a node would be taken for dead because SSH fails, though it shows signs of life",
)
NODE_IN_USE = Check(
    "NodeInUse",
    _HEALTH,
    "blocks `nodes remove` when clients reach the API only through that node; warns if it is dead",
    waivable=True,
    waivable_when="unless kubehop itself does",
)
STALE_SURVIVOR = Check(
    "StaleSurvivor",
    _HEALTH,
    "blocks `etcd recover` when another member has, or may have, newer data",
    waivable=True,
)
ETCD_DEFRAG_BUG = Check(
    "EtcdDefragBug",
    _HEALTH,
    "blocks `etcd defrag` on a release of etcd that can corrupt its data while it defragments",
    waivable=True,
)
ETCD_LEARNER = Check(
    "EtcdLearner",
    _HEALTH,
    "warns when external etcd has a learner; a learner in stacked etcd is `EtcdUnhealthy`",
)
ETCD_QUOTA = Check("EtcdQuota", _HEALTH, "warns when etcd's database is near its quota")
JOB_RUNNING = Check(
    "JobRunning",
    _HEALTH,
    "blocks while a job from an earlier kubehop run is still running on a node; `apply` waits "
    "for it",
)
JOB_STUCK = Check(
    "JobStuck",
    _HEALTH,
    "blocks when a rollback failed on a node; running the command again finishes it",
)
NODE_NOT_READY = Check(
    "NodeNotReady",
    _HEALTH,
    "blocks when a node that would change is not Ready",
    waivable=True,
    waivable_when="for workers",
)
API_ALONE = Check(
    "ApiAlone", _HEALTH, "warns that `status` has read no node, and says what it could not see"
)
NODE_UNREADABLE = Check(
    "NodeUnreadable", _HEALTH, "blocks when a node that would change cannot be read"
)

_NODES = "Nodes"

CERTIFICATE_EXPIRY = Check(
    "CertificateExpiry",
    _NODES,
    "warns when a certificate expires soon and is not renewed; blocks if the control plane needs "
    "it and it expires within an hour",
    waivable=True,
)
CGROUP_V1 = Check(
    "CgroupV1",
    _NODES,
    "warns of a node on cgroup v1; blocks if the new kubelet would not start there",
    waivable=True,
)
CLOCK_SKEW = Check(
    "ClockSkew",
    _NODES,
    "warns when a clock is wrong; blocks if new certificates would not be valid yet",
    waivable=True,
)
CLUSTER_API = Check("ClusterApi", _NODES, "warns when Cluster API owns the machines")
CONTAINER_RUNTIME = Check(
    "ContainerRuntime",
    _NODES,
    "blocks when the new kubelet cannot use the runtime; warns if its version is unknown, or is "
    "not one that its makers recommend",
    waivable=True,
)
CRI_SOCKET = Check(
    "CriSocket",
    _NODES,
    "blocks or warns when the CRI socket that kubeadm has recorded is missing, or is not the "
    "kubelet's",
    waivable=True,
)
DISK_SPACE = Check(
    "DiskSpace", _NODES, "blocks or warns when a disk has too little free space", waivable=True
)
HOST_NOT_IN_CLUSTER = Check(
    "HostNotInCluster", _NODES, "warns of an inventory host that matches no Node"
)
HOST_NOT_PREPARED = Check(
    "HostNotPrepared", _NODES, "blocks `nodes join` when the machine cannot become that node's peer"
)
UNADAPTED_FILE = Check(
    "UnadaptedFile", _NODES, "warns when `nodes join` copies a file that names the other node"
)
HOST_UNCHECKED = Check("HostUnchecked", _NODES, "warns when a host could not be checked")
IMAGE_PULL = Check(
    "ImagePull",
    _NODES,
    "blocks when an image cannot be pulled, and warns if that is uncertain",
    waivable=True,
)
MISSING_TOOL = Check(
    "MissingTool", _NODES, "blocks when a node that would change lacks a tool that kubehop runs"
)
MISSING_MODULE = Check(
    "MissingModule",
    _NODES,
    "blocks when kube-proxy would need an IPVS module that a node's kernel lacks",
    waivable=True,
)
NO_WAY_IN = Check(
    "NoWayIn", _NODES, "warns when `--transport pod` could not reach a node whose rollback fails"
)
KUBELET_CERTIFICATE = Check(
    "KubeletCertificate",
    _NODES,
    "blocks when the certificate in kubelet.conf has expired, or expires within an hour",
)
NODE_NOT_IN_INVENTORY = Check(
    "NodeNotInInventory", _NODES, "warns of a Node that is not in the inventory"
)
NOT_LOADED = Check(
    "NotLoaded",
    _NODES,
    "warns when a file changed after its component started; blocks if it is a static pod's "
    "manifest",
    waivable=True,
)
OLD_KERNEL = Check("OldKernel", _NODES, "warns when the kernel is older than the release supports")
SELINUX_MOUNT = Check(
    "SELinuxMount",
    _NODES,
    "warns when the new kubelet labels volumes in another way, on nodes with SELinux",
)
REPEATED_KEY = Check(
    "RepeatedKey",
    _NODES,
    "warns when a manifest or a component's config repeats a key",
)
SINGLE_ENDPOINT = Check(
    "SingleEndpoint", _NODES, "warns of a client that reaches only one API server"
)
STATIC_POD_REFERENCE = Check(
    "StaticPodReference",
    _NODES,
    "blocks when the kubelet would refuse a static pod that names an object of the API; warns if "
    "its static pods were not read",
    waivable=True,
    waivable_when="unless it is a control-plane pod",
)
STRAY_MANIFEST = Check(
    "StrayManifest",
    _NODES,
    "warns of an extra file among the manifests; blocks if it defines a control-plane pod",
    waivable=True,
    waivable_when="if it cannot be parsed",
)
WINDOWS_NODE = Check(
    "WindowsNode", _NODES, "warns of a Windows node, which kubehop never logs in to"
)

_DRAINS = "Drains"

BARE_POD = Check(
    "BarePod",
    _DRAINS,
    "blocks when a drain would destroy a pod that has no controller and is not marked safe "
    "to evict",
    waivable=True,
)
BUDGET_DEADLOCK = Check(
    "BudgetDeadlock",
    _DRAINS,
    "warns when a PodDisruptionBudget needs pods that no other node can run; blocks if that is "
    "certain",
    waivable=True,
)
BUDGET_MANAGED = Check(
    "BudgetManaged",
    _DRAINS,
    "warns when a PodDisruptionBudget allows 0 disruptions, but an operator manages it",
    waivable=True,
)
BUDGET_NEVER_MET = Check(
    "BudgetNeverMet",
    _DRAINS,
    "blocks when a PodDisruptionBudget can never allow an eviction; warns if more pods may still "
    "start",
    waivable=True,
)
BUDGET_OVERLAP = Check(
    "BudgetOverlap",
    _DRAINS,
    "blocks when a pod has several PodDisruptionBudgets; warns if an operator manages one",
    waivable=True,
)
BUDGET_UNHEALTHY = Check(
    "BudgetUnhealthy",
    _DRAINS,
    "warns when a PodDisruptionBudget waits for unready pods; blocks if they keep failing",
    waivable=True,
)
CREATE_JOB = Check(  # kubeadm's own name for it, so that one waiver serves both.
    "CreateJob",
    _DRAINS,
    "warns when no node can run kubeadm's test Job; from 1.30, blocks if that is certain",
    waivable=True,
)
DEFERRED = Check(
    "Deferred", _DRAINS, "warns in `status` of a worker that kubehop could not drain, and says why"
)
EMPTY_DIR_DATA = Check(
    "EmptyDirData",
    _DRAINS,
    "blocks when a drain would delete emptyDir data on disk that is not marked safe to evict",
    waivable=True,
)
JOB_CANNOT_RETRY = Check(
    "JobCannotRetry",
    _DRAINS,
    "warns that a drain waits for a Job that has no retry left; if waived, its pods are evicted",
    waivable=True,
)
LOCAL_VOLUME = Check(
    "LocalVolume", _DRAINS, "warns of pods that a volume ties to their node", waivable=True
)
NOT_SAFE_TO_EVICT = Check(
    "NotSafeToEvict",
    _DRAINS,
    "warns that a drain waits for a pod marked not safe to evict; if waived, the pod is evicted",
    waivable=True,
)
NOWHERE_TO_GO = Check(
    "NowhereToGo", _DRAINS, "warns of pods whose replacements would stay Pending", waivable=True
)
WAIVER_UNUSED = Check(
    "WaiverUnused",
    _DRAINS,
    "warns when a plan drains nodes, and a waiver for an object or a namespace matches nothing",
)
WEBHOOK_DEADLOCK = Check(
    "WebhookDeadlock",
    _DRAINS,
    "warns when a webhook must admit its own replacement pod; blocks if a drain would certainly "
    "evict all its pods",
    waivable=True,
)
WEBHOOK_OUTAGE = Check(
    "WebhookOutage", _DRAINS, "warns when a drain evicts a webhook's last pod", waivable=True
)
WORKLOADS_UNREAD = Check(
    "WorkloadsUnread",
    _DRAINS,
    "blocks when pods or their Jobs cannot be read; warns for other kinds of object",
    waivable=True,
)

_RELEASES = "Releases and the route"

DAMAGING_RELEASE = Check(
    "DamagingRelease",
    _RELEASES,
    "blocks when that release of Kubernetes is known to damage clusters",
    waivable=True,
)
ETCD_VERSION = Check(
    "EtcdVersion",
    _RELEASES,
    "blocks when etcd would skip a minor version, upgrade from a patch that is too old, or fail "
    "kubeadm's probes",
    waivable=True,
)
KUBEADM_POLICY = Check("KubeadmPolicy", _RELEASES, "blocks when kubeadm's dry run refuses")
PHASE_SELECTION = Check(
    "PhaseSelection",
    _RELEASES,
    "blocks when the chosen [phases](../phases.md) would make the upgrade unsafe",
)
REMOVED_API_APPLIED = Check(
    "RemovedApiApplied",
    _RELEASES,
    "warns of an object that was applied with an API that a hop removes",
)
REMOVED_API_IN_RELEASE = Check(
    "RemovedApiInRelease",
    _RELEASES,
    "blocks when the revision that Helm would upgrade a release from holds an API that a hop "
    "removes",
    waivable=True,
)
REMOVED_API_REQUESTED = Check(
    "RemovedApiRequested", _RELEASES, "warns when an API that a hop removes has been requested"
)
REMOVED_LABEL = Check(
    "RemovedLabel",
    _RELEASES,
    "warns of a selector on a label that a hop removes; blocks for a network object, or if no "
    "node would match",
    waivable=True,
)
REPLACED_TAINT = Check(
    "ReplacedTaint",
    _RELEASES,
    "warns when a workload tolerates only the old taint; blocks if no node is left for it",
    waivable=True,
)
SKEW = Check("Skew", _RELEASES, "blocks when a step would break the version skew policy")
UNKNOWN_RELEASE = Check(
    "UnknownRelease", _RELEASES, "blocks when the release is newer than kubehop", waivable=True
)
USAGE_UNREAD = Check(
    "UsageUnread", _RELEASES, "warns when kubehop could not read which APIs are in use"
)

_EDITS = "Hand edits and patches"

BROKEN_PATCH = Check(
    "BrokenPatch", _EDITS, "blocks when a patch removes a component's executable or image"
)
COREFILE_CHANGE_MISSED = Check(
    "CorefileChangeMissed",
    _EDITS,
    "warns when a release changes its Corefile, and the change cannot be merged into yours",
)
EDIT_CONFLICT = Check(
    "EditConflict",
    _EDITS,
    "blocks when the new release changes or rejects a value that was edited by hand",
    waivable=True,
    waivable_when="for a rejected flag, if `RejectedFlag` would be waivable",
)
FLAGS_UNCHECKED = Check(
    "FlagsUnchecked",
    _EDITS,
    "warns when a program could not be asked about your flags or its other settings",
)
PATCH_OVERRIDDEN = Check(
    "PatchOverridden", _EDITS, "warns when a hand edit overrides a patch, and is kept"
)
REJECTED_FLAG = Check(
    "RejectedFlag",
    _EDITS,
    "blocks when the new release rejects one of your flags or feature gates",
    waivable=True,
    waivable_when="unless that component's own binary refused it",
)
REJECTED_SETTING = Check(
    "RejectedSetting",
    _EDITS,
    "blocks when a static pod, a kubelet, kube-proxy or CoreDNS would not start with its settings",
    waivable=True,
)
TOKEN_ISSUER = Check(
    "TokenIssuer",
    _EDITS,
    "blocks when a release's kubeadm would put another `--service-account-issuer` first",
    waivable=True,
)
STALE_SETTING = Check(
    "StaleSetting", _EDITS, "warns of a removed setting that is still stored, but is not in use"
)
UNKNOWN_EDIT = Check("UnknownEdit", _EDITS, "warns when `--drop-edit` names no hand edit")
UNREADABLE_DATA = Check(
    "UnreadableData",
    _EDITS,
    "blocks when etcd's location would change, or an API server would lack an [encryption "
    "key](../encryption.md) that is in use, also after a restore",
    waivable=True,
    waivable_when="unless a key that is in use is certain to be missing",
)

_PACKAGES = "Packages"

KUBELET_AHEAD_ON_DISK = Check(
    "KubeletAheadOnDisk",
    _PACKAGES,
    "warns when the kubelet's package is newer than the version that runs",
)
PACKAGE_CONFLICT = Check(
    "PackageConflict",
    _PACKAGES,
    "blocks when the install conflicts with a package, or would remove one",
)
PACKAGE_DEPENDENCIES = Check(
    "PackageDependencies", _PACKAGES, "warns when other packages would be installed too"
)
PACKAGED_KUBELET = Check(
    "PackagedKubelet",
    _PACKAGES,
    "blocks when kubehop would overwrite a kubelet that a package owns",
    waivable=True,
)
PACKAGE_FILE_EDITED = Check(
    "PackageFileEdited",
    _PACKAGES,
    "warns when an edited file is kept in place of the package's new file",
)
PACKAGE_HELD = Check(
    "PackageHeld", _PACKAGES, "blocks when the install needs another version of a held package"
)
PACKAGE_MISSING = Check("PackageMissing", _PACKAGES, "blocks when the repository lacks the release")
PACKAGE_REPOSITORY = Check(
    "PackageRepository", _PACKAGES, "blocks when no working repository serves that minor version"
)
PACKAGES_UNREADABLE = Check(
    "PackagesUnreadable",
    _PACKAGES,
    "blocks when the package manager could not say which versions it has",
)

_HOSTS = "Reboots and the runtime"

LOST_AT_BOOT = Check(
    "LostAtBoot",
    _HOSTS,
    "blocks a reboot after which swap, a module, a sysctl or the kubelet would be different",
    waivable=True,
)
RUNTIME_CONFIG = Check(
    "RuntimeConfig",
    _HOSTS,
    "blocks when the new containerd has removed something in use; warns of what is deprecated",
    waivable=True,
)
RUNTIME_STEP = Check(
    "RuntimeStep",
    _HOSTS,
    "blocks `nodes runtime` on another runtime, and on a downgrade or a jump over a minor version",
    waivable=True,
    waivable_when="unless the runtime is not containerd",
)

_ROTATIONS = "Rotations"

ROTATION_OPEN = Check(
    "RotationOpen",
    _ROTATIONS,
    "blocks upgrades, joins, renewals and changes of settings until a rotation has ended",
)
CANNOT_ROTATE = Check(
    "CannotRotate",
    _ROTATIONS,
    "blocks when the nodes' keys or flags do not allow the rotation; warns of what it leaves out",
)
NODE_LEFT_BEHIND = Check(
    "NodeLeftBehind",
    _ROTATIONS,
    "blocks the last stage of a rotation while a node cannot be changed; warns before that stage",
    waivable=True,
)
OLD_TOKEN_IN_USE = Check(
    "OldTokenInUse",
    _ROTATIONS,
    "blocks when a token of the old service-account key is in use; warns of token Secrets",
    waivable=True,
)
OLD_CA_IN_USE = Check(
    "OldCAInUse",
    _ROTATIONS,
    "blocks the last stage while a pod that stays may trust only the old CA; warns before that",
    waivable=True,
)
ENDPOINT_UNREACHABLE = Check(
    "EndpointUnreachable",
    _ROTATIONS,
    "blocks when a node does not reach the API at the new address",
)
OLD_ENDPOINT_IN_USE = Check(
    "OldEndpointInUse", _ROTATIONS, "warns of what names the old endpoint, and is not kubeadm's"
)

_SETTINGS = "Settings and certificates"

CGROUP_DRIVER = Check(
    "CgroupDriver", _SETTINGS, "blocks a change of the kubelet's cgroup driver", waivable=True
)
DEFAULT_REPLACED = Check(
    "DefaultReplaced", _SETTINGS, "warns when a setting replaces defaults instead of adding to them"
)
ENCRYPTION_REMOVED = Check(
    "EncryptionRemoved", _SETTINGS, "blocks the removal of the encryption config", waivable=True
)
ETCD_IMAGE_TAG = Check(
    "EtcdImageTag",
    _SETTINGS,
    "blocks a change of etcd's image tag; warns when etcd runs another version than its tag",
    waivable=True,
)
EXTERNAL_CA = Check(
    "ExternalCA",
    _SETTINGS,
    "warns in an upgrade when a CA's key is not on the node; blocks a renewal or reissue that "
    "needs the key",
)
LATER_CERTIFICATES = Check(
    "LaterCertificates", _SETTINGS, "warns that a setting affects only certificates issued later"
)
MISSING_FILE = Check(
    "MissingFile", _SETTINGS, "blocks when a flag names a file that is not on the node"
)
NEEDED_FILE = Check(
    "NeededFile",
    _SETTINGS,
    "blocks a restore or a join when a needed file or socket would be missing on the node",
    waivable=True,
)
NODE_SPECIFIC_SETTING = Check(
    "NodeSpecificSetting",
    _SETTINGS,
    "blocks a shared value for a setting that must differ on each node",
    waivable=True,
)
PATCHED_SETTING = Check(
    "PatchedSetting",
    _SETTINGS,
    "blocks `config set` or `unset` of a flag that a patch sets",
    waivable=True,
)
PINNED_IMAGE = Check(
    "PinnedImage",
    _SETTINGS,
    "warns that a fixed image tag keeps CoreDNS at its version through every upgrade",
)
RELATED_SETTING = Check(
    "RelatedSetting", _SETTINGS, "warns when a setting works only together with another change"
)
SETTING_OVERRIDDEN = Check(
    "SettingOverridden",
    _SETTINGS,
    "blocks a kubelet setting that a flag or a drop-in on the node would override",
    waivable=True,
)
SETTING_TOO_NEW = Check(
    "SettingTooNew",
    _SETTINGS,
    "blocks a setting that the running Kubernetes version does not support",
)
SHADOWED = Check(
    "Shadowed",
    _SETTINGS,
    "warns when a patch on a node overrides the new value of a kubelet setting",
)
UNFINISHED_CHANGE = Check(
    "UnfinishedChange",
    _SETTINGS,
    "blocks upgrades and other changes until an interrupted change of settings is finished",
)
UNMOUNTED_FILE = Check(
    "UnmountedFile", _SETTINGS, "warns when a flag names a file that the pod does not mount"
)
UNSAFE_SETTING = Check(
    "UnsafeSetting", _SETTINGS, "blocks a change that is not safe in a running cluster"
)
VERSION_CHANGE = Check(
    "VersionChange", _SETTINGS, "blocks a change of `kubernetesVersion`; use `upgrade`"
)

REGISTRY = {value.name: value for value in list(globals().values()) if isinstance(value, Check)}
"""Every check above, by name."""


def kubeadm_preflight(name: str) -> Check:
    """Return a check for one of kubeadm's own preflight names, such as `SystemVerification`.

    Each release has its own names, so they are not registered. A waiver is passed on to kubeadm.
    """
    return Check(name, _RELEASES, "kubeadm's preflight check of this name failed", waivable=True)
