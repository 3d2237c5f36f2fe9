"""The lab's network: a bridge in a hub namespace that has no link to the machine's own network."""

from kubehop.lab.shell import attempt, run
from kubehop.lab.site import Site
from kubehop.lab.spec import BASTION_MACHINE, ETCD_MACHINE, Spec, is_control_plane

_FIRST, _SECOND = "10.77.0", "10.78.0"
HUB_ADDRESS = f"{_FIRST}.1"
API_ENDPOINT = f"{HUB_ADDRESS}:6443"
MIRROR = f"{HUB_ADDRESS}:5000"
API_SERVICE = "10.96.0.1"
"""The hub answers here too, so that pods reach the API on nodes with no kube-proxy."""
POD_NETWORK = "10.244.0.0/16"


def address(machine: str) -> str:
    """Return a machine's address on the default route, where SSH goes."""
    return f"{_FIRST}.{_number(machine)}"


def advertise_address(spec: Spec, machine: str) -> str:
    second = spec.second_address and is_control_plane(machine)
    return f"{_SECOND}.{_number(machine)}" if second else address(machine)


def pod_subnet(machine: str) -> str:
    return f"10.244.{_number(machine)}.0/24"


def processes(namespace: str) -> list[int]:
    return [int(pid) for pid in attempt("ip", "netns", "pids", namespace).stdout.split()]


def create_hub(site: Site) -> None:
    run("ip", "netns", "add", site.hub)
    _configure(
        site.hub,
        "link set lo up",
        f"link add br0 address {_mac(1)} up type bridge",
        f"address add {HUB_ADDRESS}/24 dev br0",
        f"address add {_SECOND}.1/24 dev br0",
        f"address add {API_SERVICE}/32 dev lo",
    )
    # The hub routes between the nodes' pod subnets.
    run(*site.in_hub("tee", "/proc/sys/net/ipv4/ip_forward"), stdin="1")


def plug(spec: Spec, machine: str) -> None:
    """Give a machine a new network namespace, wired to the hub."""
    namespace, first = spec.site.prefix + machine, address(machine)
    run("ip", "netns", "add", namespace)
    _configure(
        spec.site.hub,
        f"link add {machine} type veth peer name eth0 netns {namespace}",
        f"link set {machine} master br0 up",
        f"route replace {pod_subnet(machine)} via {first}",
    )
    _configure(
        namespace,
        "link set lo up",
        f"link set eth0 address {_mac(_number(machine))} up",
        f"address add {first}/24 dev eth0",
        f"route add default via {HUB_ADDRESS}",
    )
    if (second := advertise_address(spec, machine)) != first:
        _configure(namespace, f"address add {second}/24 dev eth0")
    elif spec.second_address:
        _configure(namespace, f"route add {_SECOND}.0/24 dev eth0")


def unplug(site: Site, machine: str) -> None:
    _configure(site.hub, f"link delete {machine}")
    run("ip", "netns", "delete", site.prefix + machine)


def _number(machine: str) -> int:
    if machine == ETCD_MACHINE:
        return 5
    if machine == BASTION_MACHINE:
        return 6
    return (10 if is_control_plane(machine) else 20) + int(machine[-1])


def _mac(number: int) -> str:
    """Return a fixed MAC address, so that ARP caches stay right across a power cut."""
    return f"02:00:00:00:00:{number:02x}"


def _configure(namespace: str, *commands: str) -> None:
    run("ip", "-netns", namespace, "-batch", "-", stdin="\n".join(commands) + "\n")
