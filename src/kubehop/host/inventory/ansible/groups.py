"""An inventory's groups and hosts, and the order in which their variables override each other."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.host.inventory.ansible.documents import usable
from kubehop.host.inventory.ansible.patterns import MAX_HOSTS
from kubehop.host.inventory.ansible.vars_files import VarsFiles
from kubehop.model.value import Document


@dataclass
class Group:
    # These dicts are sets that keep their order, for `groups['etcd'][0]`.
    hosts: dict[str, None] = field(default_factory=dict)
    children: dict[str, None] = field(default_factory=dict)
    variables: Document = field(default_factory=dict)
    priority: int = 1

    def set_variables(self, variables: Document, place: str) -> None:
        self.variables |= variables
        priority = usable(self.variables.pop("ansible_group_priority", self.priority))
        try:
            self.priority = int(str(priority))
        except ValueError:
            raise InputError(
                f"{place}: ansible_group_priority must be a whole number. Correct it."
            ) from None


@dataclass
class Host:
    source: Path
    """The first file that lists it."""
    variables: Document


class Tree:
    """Collects what the files of one inventory declare."""

    def __init__(self) -> None:
        self.groups: dict[str, Group] = defaultdict(
            Group, all=Group(children={"ungrouped": None}), ungrouped=Group()
        )
        self.hosts: dict[str, Host] = {}

    def group(self, name: str) -> Group:
        """Return a group, and declare it if it is new."""
        return self.groups[name]

    def add_child(self, parent: str, child: str) -> None:
        self.group(parent).children[child] = None
        self.group(child)

    def add_hosts(
        self,
        group: str,
        hosts: tuple[list[str], int | None],
        variables: Document,
        source: Path,
        place: str,
    ) -> None:
        """Add names to a group. Their port counts only where a host is first listed."""
        names, port = hosts
        for name in names:
            self.group(group).hosts[name] = None
            new = Host(source, {} if port is None else {"ansible_port": port})
            self.hosts.setdefault(name, new).variables.update(variables)
        if len(self.hosts) > MAX_HOSTS:
            raise InputError(f"{place}: there are over {MAX_HOSTS:,} hosts. List one cluster's.")


class Variables:
    """The variables of each host in a complete tree. Templates are not filled in."""

    def __init__(self, tree: Tree, path: Path, files: VarsFiles) -> None:
        self.hosts, self._files = tree.hosts, files
        self._groups, self._path = tree.groups, path
        self._adopt_orphans()
        self._depths: dict[str, int] = {}
        for name in self._groups:  # A circle of groups need not be below `all`.
            self._measure(name, ())
        self._inherited: dict[tuple[str, ...], Document] = {}

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The hosts of each group: its own, then its children's, then theirs."""
        members = {}
        for name in self._groups:
            family, seen = [name], {name}
            for member in family:
                family += [child for child in self._groups[member].children if child not in seen]
                seen.update(self._groups[member].children)
            members[name] = list({h: None for member in family for h in self._groups[member].hosts})
        return members

    def of(self, name: str) -> Document:
        """Merge a host's variables. The last of these wins.

        Its groups' in the inventory, group_vars, its own in the inventory, host_vars.
        """
        host, groups = self.hosts[name], tuple(self._groups_of[name])
        if groups not in self._inherited:
            layers = [self._groups[group].variables for group in groups]
            layers += [self._files.of_group(group).variables for group in groups]
            self._inherited[groups] = {k: value for layer in layers for k, value in layer.items()}
        return self._inherited[groups] | host.variables | self._files.of_host(name).variables

    def vaults(self, host: str) -> list[Path]:
        """Return the encrypted files that may set a host's variables, the strongest first."""
        found = [*map(self._files.of_group, self._groups_of[host]), self._files.of_host(host)]
        return [vault for each in found for vault in each.vaults][::-1]

    def group_names(self, host: str) -> list[str]:
        return sorted(self._groups_of[host][1:])

    @cached_property
    def _groups_of(self) -> dict[str, list[str]]:
        """Each host's groups, from `all` to the one that overrides all others."""
        groups = defaultdict(list)
        order = sorted(self._groups, key=lambda g: (self._depths[g], self._groups[g].priority, g))
        for group in order:
            for host in self.members[group]:
                groups[host].append(group)
        return groups

    def _adopt_orphans(self) -> None:
        """Put groups with no parent into `all`, and only hosts with no group into `ungrouped`."""
        groups = self._groups
        placed = {"all"}.union(*(group.children for group in groups.values()))
        groups["all"].children |= {name: None for name in groups if name not in placed}
        named = (group for name, group in groups.items() if name not in ("all", "ungrouped"))
        grouped = {host for group in named for host in group.hosts}
        groups["ungrouped"].hosts = {host: None for host in self.hosts if host not in grouped}

    def _measure(self, name: str, above: tuple[str, ...]) -> None:
        """Record the longest way down to this group and those below it."""
        if name in above:
            raise InputError(f"{self._path}: the group {name!r} contains itself. Correct it.")
        require_shallow(len(above), self._path)
        if self._depths.get(name, -1) < len(above):
            self._depths[name] = len(above)
            for child in self._groups[name].children:
                self._measure(child, (*above, name))


def require_shallow(depth: int, path: Path) -> None:
    if depth > yamlio.MAX_DEPTH:
        raise InputError(
            f"{path}: groups are nested over {yamlio.MAX_DEPTH} levels deep. Flatten them."
        )
