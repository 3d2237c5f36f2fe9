"""The route as a grid of nodes against steps. Nodes that travel alike share a row."""

from collections.abc import Mapping
from typing import NamedTuple

from kubehop.model.planning.route import Route
from kubehop.model.version import Version
from kubehop.skew.policy import reach


class Cell(NamedTuple):
    """The kubelets of a cohort after one step."""

    version: Version | None
    moves: bool = False
    at_limit: bool = False
    """The API servers can go to no later minor until these kubelets move."""

    @property
    def limit(self) -> Version | None:
        return reach(self.version) if self.version else None


class Cohort(NamedTuple):
    control_plane: bool
    nodes: list[str]
    cells: list[Cell]
    """The start, and then one for each step."""


def cohorts(route: Route, kubelets: Mapping[str, Version]) -> list[Cohort]:
    """Group the nodes that start at one version and move in the same steps."""
    moves: dict[str, list[int]] = {name: [] for name in (*kubelets, *route.held)}
    for index, step in enumerate(route.steps):
        for name in step.nodes:
            moves.setdefault(name, []).append(index)
    alike: dict[tuple[Version | None, tuple[int, ...]], list[str]] = {}
    for name, indexes in moves.items():
        alike.setdefault((kubelets.get(name), tuple(indexes)), []).append(name)
    rows = [
        Cohort(
            any(route.steps[index].kind == "control-plane" for index in indexes),
            sorted(nodes),
            _cells(route, start, indexes),
        )
        for (start, indexes), nodes in alike.items()
    ]
    return sorted(rows, key=lambda cohort: (not cohort.control_plane, -len(cohort.nodes)))


def _cells(route: Route, version: Version | None, moves: tuple[int, ...]) -> list[Cell]:
    cells, servers = [Cell(version)], None
    for index, step in enumerate(route.steps):
        if step.kind == "control-plane":
            servers = step.to.series
        if index in moves:
            version = max(version or step.to, step.to)
        cells.append(Cell(version, index in moves, bool(version and reach(version) == servers)))
    return cells
