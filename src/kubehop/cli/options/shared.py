"""The options that commands share. Each can also stand in kubehop.yaml."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from kubehop.model.planning.route import WorkerPolicy

# In the order of the help. What is the same for most commands comes last.
_PLAN, _HOSTS, _RUN, _WORKERS, _HOOKS, _OUTPUT, _CLUSTER = map(
    Group.create_ordered,
    (
        *("Planning", "On each drained host", "Running", "Rolling workers", "Gates and hooks"),
        *("Output", "Reaching the cluster"),
    ),
)


def _in(group: Group, **more: Any) -> Parameter:
    return Parameter(group=group, negative=(), show_default=False, **more)


@dataclass(frozen=True)
class Usage:
    """What one command does with the shared options. See `usage.uses`."""

    options: frozenset[str]
    """Those that it takes."""
    acts: bool = False
    """Whether it changes anything."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    kubeconfig: Annotated[Path | None, _in(_CLUSTER)] = None
    """Default: $KUBECONFIG, or ~/.kube/config."""
    context: Annotated[str | None, _in(_CLUSTER)] = None
    """A context of the kubeconfig."""
    transport: Annotated[Literal["ssh", "pod"] | None, _in(_CLUSTER)] = None
    """How to reach the nodes: by SSH (the default), or through a temporary pod on each."""
    node_image: Annotated[str | None, _in(_CLUSTER)] = None
    """The image of those pods. Default: the node's pause image."""
    ssh_config: Annotated[Path | None, _in(_CLUSTER)] = None
    """Default: ~/.ssh/config."""
    ssh_user: Annotated[str | None, _in(_CLUSTER)] = None
    """Root, or a user with sudo."""
    ask_sudo_password: Annotated[bool, _in(_CLUSTER, alias="-K")] = False
    """Ask once for sudo's password. Default: $KUBEHOP_SUDO_PASSWORD, or none."""
    api_tunnel: Annotated[str | None, _in(_CLUSTER)] = None
    """Reach the API through SSH to this host, such as ops@bastion:22."""
    local_node: Annotated[str | None, _in(_CLUSTER)] = None
    """The Node that is this machine. It needs no SSH."""
    control_plane: Annotated[tuple[str, ...], _in(_CLUSTER)] = ()
    """A control-plane host to log in to if the API is down. It may repeat."""
    inventory: Annotated[Path | None, _in(_CLUSTER)] = None
    """How to log in to the nodes: an Ansible inventory file or folder, or a KubeOne manifest."""
    accept_new_host_keys: Annotated[bool, _in(_CLUSTER)] = False
    """Trust and remember the keys of hosts that are not known yet."""
    binaries: Annotated[str | None, _in(_CLUSTER)] = None
    """A URL or folder that is laid out like https://dl.k8s.io, the default."""
    config: Annotated[Path | None, _in(_CLUSTER)] = None
    """A file of options. Default: kubehop.yaml, if it is here."""

    cluster: Annotated[Path | None, _in(_CLUSTER)] = None
    """A file as `reconcile` takes it, for its pools. Nodes of external pools need no SSH."""
    patches: Annotated[Path | None, _in(_PLAN)] = None
    """A local folder of kubeadm patches."""
    via: Annotated[tuple[str, ...], _in(_PLAN)] = ()
    """Exact versions to pass through on the way, such as 1.32.3,1.33.4."""
    workers: Annotated[WorkerPolicy | None, _in(_PLAN)] = None
    """Roll workers to the target (the default), only as skew demands, or never."""
    selector: Annotated[str | None, _in(_PLAN, alias="-l")] = None
    """Labels that choose the workers of an upgrade, or any nodes for `config` and `nodes`."""
    skip_phases: Annotated[tuple[str, ...], _in(_PLAN)] = ()
    """Phases to leave out; see `kubehop upgrade phases`."""
    only_phases: Annotated[tuple[str, ...], _in(_PLAN)] = ()
    """Run these phases, with their preconditions, and no others."""
    upgrade_config: Annotated[Path | None, _in(_PLAN)] = None
    """A kubeadm UpgradeConfiguration, for its skips and waivers."""
    addon: Annotated[tuple[str, ...], _in(_PLAN)] = ()
    """Overrule who owns an addon: coredns or kube-proxy, then =managed, =foreign or =auto."""
    drop_edit: Annotated[tuple[str, ...], _in(_PLAN)] = ()
    """Remove the hand edit with this ID. `kubehop drift` lists the IDs."""
    waive: Annotated[tuple[str, ...], _in(_PLAN)] = ()
    """Go ahead despite this check, kubehop's or kubeadm's. Drains: CHECK=NS/NAME or NS/*."""
    drain_patches: Annotated[bool, _in(_PLAN)] = False
    """Drain nodes for a patch release too."""

    run: Annotated[str | None, _in(_HOSTS)] = None
    """A command to run there, as root."""
    script: Annotated[Path | None, _in(_HOSTS)] = None
    """A local script to run there, as root."""
    reboot: Annotated[bool, _in(_HOSTS)] = False
    """Reboot it."""
    reboot_if_needed: Annotated[bool, _in(_HOSTS)] = False
    """Reboot it if its packages ask for that."""
    runtime: Annotated[str | None, _in(_HOSTS)] = None
    """Move containerd to this version, such as 2.1.4."""
    runtime_archives: Annotated[str | None, _in(_HOSTS)] = None
    """A URL or folder with containerd's release archives. Default: its releases on GitHub."""

    max_unavailable: Annotated[str | None, _in(_RUN)] = None
    """Workers to roll at once: a count or a percentage, also by pool: 10%,gpu=1. Default: 1."""
    drain_timeout: Annotated[str | None, _in(_RUN)] = None
    """The time limit for one node's drain. Default: 10m."""
    drain_estimate: Annotated[str | None, _in(_RUN)] = None
    """What a drain takes here, for the plan's duration and for windows. Default: measured."""
    until: Annotated[str | None, _in(_RUN)] = None
    """Pause before a node that would finish after this time: 04:00, or 2026-01-31T04:00+01:00."""
    window: Annotated[tuple[str, ...], _in(_RUN)] = ()
    """Work only within this recurring window: 'Sat,Sun 22:00-04:00 Europe/Berlin'."""
    backup_dir: Annotated[Path | None, _in(_RUN)] = None
    """The folder for backups and logs. Default: kubehop-backups."""
    no_backup: Annotated[bool, _in(_RUN)] = False
    """Take no backup before the control plane restarts."""
    record: Annotated[Path | None, _in(_RUN)] = None
    """Add who ran what, and how it ended, to this text file."""
    yes: Annotated[bool, _in(_RUN, alias="-y")] = False
    """Go ahead without asking."""
    show_secrets: Annotated[bool, _in(_OUTPUT)] = False
    """Show hidden values on the terminal. Files, pipes and JSON never get them."""
    output: Annotated[Literal["text", "json"] | None, _in(_OUTPUT, alias="-o")] = None
    """The form of the result. Default: text."""

    zone_label: Annotated[str | None, _in(_WORKERS)] = None
    """Roll one zone or rack at a time, going by this node label."""
    pool_label: Annotated[str | None, _in(_WORKERS)] = None
    """Each value of this node label is a pool, with its own canary and limit."""
    max_failures: Annotated[str | None, _in(_WORKERS)] = None
    """Start no more workers once this many have failed. Default: 1."""
    no_canary: Annotated[bool, _in(_WORKERS)] = False
    """Do not wait for one node of each pool to succeed first."""
    only_canaries: Annotated[bool, _in(_WORKERS)] = False
    """Pause once one worker of each pool runs the new kubelet."""
    no_taint: Annotated[bool, _in(_WORKERS)] = False
    """Do not steer evicted pods away from workers that are yet to be drained."""
    detach_timeout: Annotated[str | None, _in(_WORKERS)] = None
    """How long to wait for a drained node's volumes to detach. Default: 5m. 0 does not wait."""

    gate: Annotated[tuple[str, ...], _in(_HOOKS)] = ()
    """A local command that must succeed before each node."""
    gate_condition: Annotated[tuple[str, ...], _in(_HOOKS)] = ()
    """A condition that an object must have before each node: API-PATH=TYPE, or =TYPE=False."""
    gate_timeout: Annotated[str | None, _in(_HOOKS)] = None
    """Pause when a gate has failed for this long. Default: 30m."""
    before_node: Annotated[str | None, _in(_HOOKS)] = None
    """A local command to run before each drain or kubelet restart. It gets $KUBEHOP_NODE."""
    after_node: Annotated[str | None, _in(_HOOKS)] = None
    """A local command to run after that node. It gets $KUBEHOP_NODE and $KUBEHOP_RESULT."""
    while_drained: Annotated[str | None, _in(_HOOKS)] = None
    """A local command to run once a worker is drained, such as one that patches and reboots it."""
    lb_hook: Annotated[str | None, _in(_HOOKS)] = None
    """A local command that takes an API server out of the load balancer, and puts it back."""
    hook_timeout: Annotated[str | None, _in(_HOOKS)] = None
    """The time limit for one call of a hook. Default: 10m."""

    command: Annotated[str, Parameter(parse=False)] = ""
    """No option: the command that they were given to, such as `config set`."""
    usage: Annotated[Usage | None, Parameter(parse=False, accepts_keys=False)] = None
    """No option: what that command does with them."""


DEFAULTS = Options()
NAMES = frozenset(field.name for field in fields(Options)) - {"command", "usage"}
Switch = Annotated[bool, Parameter(negative=())]
