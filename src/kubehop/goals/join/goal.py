"""Join a machine. Its Node is made first, and a mark on it says that the join is unfinished."""

from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from kubehop.engine.goal import Goal, Planned
from kubehop.errors import InputError, RefusedError
from kubehop.goals.join import planning, stages
from kubehop.goals.join.blueprint import Blueprint
from kubehop.goals.join.planning import plan_join
from kubehop.goals.join.reading import is_sibling, read_blueprint
from kubehop.goals.join.registration import node_object
from kubehop.kube.nodes import list_annotated, list_nodes
from kubehop.model import layout
from kubehop.model.cluster.snapshot import JOINING_MARK, Node, Snapshot
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.steps import Action
from kubehop.model.records import Checkpoint
from kubehop.model.text import listed
from kubehop.model.value import Document
from kubehop.observe.access import Access
from kubehop.observe.cluster import observe
from kubehop.observe.nodes import require_identity
from kubehop.plan.stages import plan_of, whole_backup
from kubehop.steps.context import Run


@dataclass(frozen=True)
class PlannedJoin(Planned):
    blueprint: Blueprint
    node: Document


@dataclass(frozen=True)
class JoinNode(Goal[PlannedJoin]):
    host: str
    model: str
    waivers: tuple[str, ...] = ()
    backup: bool = True

    name = "nodes-join"
    plans_own_backups = True

    @property
    def purpose(self) -> str:
        return f"nodes join {self.host}"

    async def observe(self, access: Access) -> Snapshot:
        """Of the workers, log in to the model, and to one more that shows what they share."""
        nodes = await list_nodes(access.api)
        model = self._model_among(nodes)
        sibling = next((node.name for node in nodes if is_sibling(node, model)), "")
        return await observe(access, lambda node: node.name in (model.name, sibling))

    async def plan(self, access: Access, snapshot: Snapshot, _: Checkpoint | None) -> PlannedJoin:
        model, marks = self._usable_model(snapshot), await list_annotated(access.api, JOINING_MARK)
        whole = replace(snapshot, nodes=tuple(n for n in snapshot.nodes if n.name not in marks))
        blueprint = await read_blueprint(access, whole, access.reach(self.host, None), model)
        name = blueprint.candidate.name
        node = node_object(blueprint.node, await access.api.get(f"/api/v1/nodes/{model.name}"))
        if marks.get(name, model.name) != model.name:
            raise RefusedError(
                f"{name} is half way to being the peer of {marks[name]}. Finish with --like "
                f"{marks[name]}, or run `kubehop nodes remove {name}`."
            )
        if _has_joined(whole, blueprint):
            return PlannedJoin(snapshot, plan_of(snapshot), blueprint, node)
        # Another machine may have the same host name.
        place = (name, blueprint.node.address)
        resumed = name in marks and any((n.name, n.address) == place for n in snapshot.nodes)
        plan = plan_join(snapshot, blueprint, node, resumed, self.waivers)
        if self.backup and model.document(ETCD) and not resumed:
            plan = replace(plan, backup=whole_backup(snapshot))
        return PlannedJoin(snapshot, plan, blueprint, node)

    async def perform(self, planned: PlannedJoin, run: Run, action: Action) -> str:
        blueprint = planned.blueprint
        # Only now, since a dead Node of that name must not be read through the new machine.
        run.access.known_as[action.node] = run.access.transport.host(self.host, None)
        run.access.given_up.discard(action.node)
        if action.name == planning.REGISTER:
            return await stages.register(run, planned.node)
        stage = {
            planning.INSTALL: stages.install,
            planning.ADD_MEMBER: stages.add_member,
            planning.START: stages.start_control_plane,
            planning.START_OTHERS: stages.start_other_pods,
            planning.FINISH: stages.finish,
        }[action.name]
        return await stage(run, blueprint)

    def _model_among(self, nodes: list[Node]) -> Node:
        if not (model := next((node for node in nodes if node.name == self.model), None)):
            names = listed(node.name for node in nodes)
            raise InputError(f"--like {self.model!r} is not a Node. The cluster has {names}.")
        return model

    def _usable_model(self, snapshot: Snapshot) -> Node:
        model = self._model_among(list(snapshot.nodes))
        parts = [part for part in STATIC_PODS if part != ETCD] if model.control_plane else []
        if not model.machine:
            reason = model.unreadable or f"kubehop never logs in to {model.name}."
        elif not model.ready or "kubelet" not in model.machine.processes:
            reason = f"{model.name} is not Ready."
        elif lacking := [part for part in parts if not model.document(part)]:
            reason = f"{model.name} has no {layout.path_of(lacking[0])}."
        else:
            return model
        raise RefusedError(f"{reason}\nChoose another node for --like.")


def _has_joined(snapshot: Snapshot, blueprint: Blueprint) -> bool:
    candidate = blueprint.candidate
    for node in (node for node in snapshot.nodes if node.name == candidate.name):
        with suppress(RefusedError):
            require_identity(node, candidate.machine, snapshot.ca)
            return node.control_plane == blueprint.model.control_plane
    return False
