"""The lab's network: a bridge in a hub namespace that has no link to the machine's own network."""

from kubehop.lab.addresses import HUB_NUMBER, Addresses, number
from kubehop.lab.shell import attempt, run
from kubehop.lab.site import Site
from kubehop.lab.spec import Spec


def processes(namespace: str) -> list[int]:
    return [int(pid) for pid in attempt("ip", "netns", "pids", namespace).stdout.split()]


def forwarding(spec: Spec) -> str:
    """Name the sysctl that makes a namespace route."""
    return "net.ipv6.conf.all.forwarding" if spec.ipv6 else "net.ipv4.ip_forward"


def create_hub(spec: Spec) -> None:
    addresses = Addresses(spec)
    run("ip", "netns", "add", spec.site.hub)
    _configure(
        spec.site.hub,
        "link set lo up",
        f"link add br0 address {_mac(HUB_NUMBER)} up type bridge",
        _add_address(spec, addresses.hub, "br0"),
        _add_address(spec, str(addresses.networks.second[HUB_NUMBER]), "br0"),
        f"address add {addresses.api_service} dev lo",
    )
    # The hub routes between the nodes' pod subnets.
    run(*spec.site.in_hub("tee", f"/proc/sys/{forwarding(spec).replace('.', '/')}"), stdin="1")


def plug(spec: Spec, machine: str) -> None:
    """Give a machine a new network namespace, wired to the hub."""
    addresses = Addresses(spec)
    namespace, first = spec.site.prefix + machine, addresses.of(machine)
    run("ip", "netns", "add", namespace)
    _configure(
        spec.site.hub,
        f"link add {machine} type veth peer name eth0 netns {namespace}",
        f"link set {machine} master br0 up",
        f"route replace {addresses.pod_subnet(machine)} via {first}",
    )
    _configure(
        namespace,
        "link set lo up",
        f"link set eth0 address {mac_of(machine)} up",
        _add_address(spec, first, "eth0"),
        f"route add default via {addresses.hub}",
    )
    if (second := addresses.advertised(machine)) != first:
        _configure(namespace, _add_address(spec, second, "eth0"))
    elif spec.second_address:
        _configure(namespace, f"route add {addresses.networks.second} dev eth0")


def unplug(site: Site, machine: str) -> None:
    _configure(site.hub, f"link delete {machine}")
    run("ip", "netns", "delete", site.prefix + machine)


def plug_emulator(spec: Spec, machine: str) -> None:
    """Give an emulated machine a tap device in the hub. The machine sets its own address."""
    addresses = Addresses(spec)
    _configure(
        spec.site.hub,
        f"tuntap add {machine} mode tap",
        f"link set {machine} master br0 up",
        f"route replace {addresses.pod_subnet(machine)} via {addresses.of(machine)}",
    )


def unplug_emulator(site: Site, machine: str) -> None:
    _configure(site.hub, f"link delete {machine}")


def is_plugged(site: Site, machine: str) -> bool:
    return not attempt("ip", "-netns", site.hub, "link", "show", machine).returncode


def mac_of(machine: str) -> str:
    return _mac(number(machine))


def _add_address(spec: Spec, address: str, device: str) -> str:
    command = f"address add {address}/{Addresses(spec).networks.first.prefixlen} dev {device}"
    # Nothing can listen on an IPv6 address until its check for duplicates has ended.
    return f"{command} nodad" if spec.ipv6 else command


def _mac(last: int) -> str:
    """Return a fixed MAC address, so that ARP caches stay right across a power cut."""
    return f"02:00:00:00:00:{last:02x}"


def _configure(namespace: str, *commands: str) -> None:
    run("ip", "-netns", namespace, "-batch", "-", stdin="\n".join(commands) + "\n")
