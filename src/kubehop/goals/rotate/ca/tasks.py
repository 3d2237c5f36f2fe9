"""The tasks that the stages of a CA's rotation are made of."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from kubehop.diff.named_files import named_files
from kubehop.errors import RefusedError
from kubehop.goals.certs.rescue import await_api
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.ca.files import Trust
from kubehop.goals.rotate.ca.login import keep_a_login
from kubehop.goals.rotate.ca.node import read_credentials, wanted_files
from kubehop.goals.rotate.ca.pods import restart_pods
from kubehop.goals.rotate.ca.published import publish
from kubehop.goals.rotate.nodes import Change, lineage, on_control_plane, on_workers
from kubehop.goals.rotate.record import store_record
from kubehop.goals.rotate.scheme import Side, Task, Turn
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import (
    APISERVER,
    CONTROLLER_MANAGER,
    ETCD,
    SCHEDULER,
    STATIC_PODS,
    THE_KUBELET,
)
from kubehop.model.planning.steps import Action
from kubehop.model.records import Rotation
from kubehop.model.text import listed
from kubehop.observe.access import Access
from kubehop.observe.nodes import DEFAULT_PKI
from kubehop.steps.kubelet_logins import await_kubelets

FILES = {"cluster": "ca", "front-proxy": "front-proxy-ca", "etcd": "etcd/ca"}
_READERS = {
    "cluster": (APISERVER, CONTROLLER_MANAGER, SCHEDULER, THE_KUBELET),
    "front-proxy": (APISERVER, CONTROLLER_MANAGER),
    "etcd": STATIC_PODS,
}
_CONTROLLER_MANAGER_CONF = "/etc/kubernetes/controller-manager.conf"
_START_SECONDS = 180


class Pose(NamedTuple):
    """What a stage wants of every CA that is rotated."""

    signer: Side
    trusts_both: bool


class Tasks:
    """The pieces of the stages. Only the cluster's CA has any for workers and pods."""

    def __init__(
        self,
        snapshot: Snapshot,
        rotation: Rotation,
        save_login: Callable[[Access], Awaitable[None]] | None,
    ) -> None:
        self._snapshot, self._names, self._save_login = snapshot, names_in(rotation), save_login
        self._of_cluster = "cluster" in self._names
        self.title = f"the {listed(self._names)} CA"
        self.revives = "revives" in rotation.facts

    def control_plane(self, text: str, pose: Pose) -> list[Task]:
        parts = {part for name in self._names for part in _READERS[name]}
        return on_control_plane(self._snapshot, "rotate", text, parts, partial(_want, pose))

    def workers(self, text: str, pose: Pose) -> list[Task]:
        text = text if text.startswith("on ") else f"on the workers, {text}"
        task = on_workers(self._snapshot, "rotate", text, partial(_want, pose))
        return [task] if self._of_cluster else []

    def publish(self, pose: Pose) -> Task:
        action = Action("publish", "", "update the API's own copies of the CAs", seconds=20)
        return Task(action, partial(_publish, pose))

    def pods(self) -> list[Task]:
        text = "evict each pod that has mounted the CA, within its budget"
        action = Action("restart-pods", "", text, seconds=120, restarts=("pods that mount the CA",))
        return [Task(action, _restart_pods)] if self._of_cluster else []

    def before_distrust(self) -> list[Task]:
        action = Action("log-in", "", "go on with a login that outlasts this stage", seconds=1)
        return [Task(action, _before_distrust)] if self._of_cluster else []

    def login(self) -> list[Task]:
        async def save(turn: Turn) -> str:
            assert self._save_login
            await self._save_login(turn.run.access)
            return "a current kubeconfig is saved"

        action = Action("save-login", "", "save a current kubeconfig", seconds=3)
        return [Task(action, save)] if self._save_login else []

    def revival(self, pose: Pose) -> list[Task]:
        text, want = "replace the expired CA certificate", partial(_want_revived, pose)
        parts = (ETCD, APISERVER, THE_KUBELET)
        workers = on_workers(self._snapshot, "revive", f"on the workers, {text}", want)
        return [
            *on_control_plane(self._snapshot, "revive", text, parts, want, swaps=False),
            Task(Action("await-api", "", "wait for the API", seconds=20), _await_api),
            *([workers] if self._of_cluster else []),
            Task(Action("await-nodes", "", "wait for the kubelets", seconds=20), _await_kubelets),
        ]


def names_in(rotation: Rotation) -> list[str]:
    return rotation.facts["authorities"].split(",")


async def _trusts(turn: Turn, pose: Pose, bridged: str = "") -> dict[str, Trust]:
    keys = await turn.keys()

    def authority(name: str, side: str) -> pki.Authority:
        text = keys[f"{side}/{name}.pem"]
        return pki.Authority(pki.certificates_in(text)[0], pki.keys_in(text)[0])

    other = "old" if pose.signer == "new" else "new"
    return {
        FILES[name]: Trust(
            authority(name, pose.signer),
            authority(name, other),
            pose.trusts_both,
            bridged if name == "cluster" else "",
        )
        for name in names_in(turn.rotation)
    }


async def _want(pose: Pose, turn: Turn, node: Node) -> Change:
    run = turn.run
    await run.access.api.session.also_trust(turn.rotation.authorities)
    # Until the last stage, a client that knows only the old CA can still verify the API servers.
    served = named_files(node.document(APISERVER) or {}, APISERVER).get("--tls-cert-file", "")
    trusts = await _trusts(turn, pose, served if pose == Pose("new", trusts_both=True) else "")
    folder = run.snapshot.certificates_dir if node.control_plane else DEFAULT_PKI
    present = await read_credentials(run.access.host(node), node, folder)
    wanted = await asyncio.to_thread(wanted_files, node, present, trusts, folder, datetime.now(UTC))
    digests = map(pki.digest_of, pki.certificates_in(turn.rotation.authorities))
    # After an expiry no pod can move: the controllers are down, and the network has the old CA.
    can_move = "revives" not in turn.rotation.facts
    return Change(present, wanted, lineage(node, *digests), keeps_budgets=can_move)


async def _want_revived(pose: Pose, turn: Turn, node: Node) -> Change:
    """The controller-manager stays out: it would evict the pods of kubelets that are not back."""
    change = await _want(pose, turn, node)
    wanted = {p: text for p, text in change.wanted.items() if p != _CONTROLLER_MANAGER_CONF}
    return change._replace(wanted=wanted, is_broken=True)


async def _await_api(turn: Turn) -> str:
    return await await_api(turn.run, turn.run.control_planes)


async def _await_kubelets(turn: Turn) -> str:
    """A kubelet that stays away must not keep the controller-manager down for all others."""
    run = turn.run
    try:
        await await_kubelets(run, [n.name for n in run.nodes.values() if n.machine], _START_SECONDS)
    except RefusedError as error:
        run.access.warn("", str(error))
        return "not every kubelet is Ready"
    return "the kubelets are Ready"


async def _publish(pose: Pose, turn: Turn) -> str:
    await publish(turn.run, await _trusts(turn, pose))
    return "the API's copies are current"


async def _restart_pods(turn: Turn) -> str:
    if "trustedAt" not in turn.rotation.facts:
        facts = turn.rotation.facts | {"trustedAt": (await turn.run.access.api.time()).isoformat()}
        turn.rotation = replace(turn.rotation, facts=facts)
        await store_record(turn.run, turn.rotation)
    return await restart_pods(turn.run, datetime.fromisoformat(turn.rotation.facts["trustedAt"]))


async def _before_distrust(turn: Turn) -> str:
    await keep_a_login(turn.run.access, turn.rotation, turn.run.control_planes)
    if not turn.rotation.aborted:  # Those of a node that was down.
        await _restart_pods(turn)
    return "kubehop's login outlasts the old CA"
