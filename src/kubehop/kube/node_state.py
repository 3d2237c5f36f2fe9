"""What can happen to a Node during a run: it dies, is uncordoned, or is deleted."""

from kubehop.errors import RefusedError
from kubehop.kube.client import Api
from kubehop.model.cluster.workloads import Taint
from kubehop.model.value import Value

# cluster-autoscaler removes the machine first, and the Node goes some time after it.
_SCALED_DOWN = "ToBeDeletedByClusterAutoscaler"


class _Metadata(Value, frozen=True):
    name: str
    deletion_timestamp: str | None = None


class _Spec(Value, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _Condition(Value, frozen=True):
    type: str
    status: str = ""


class _Status(Value, frozen=True):
    conditions: tuple[_Condition, ...] = ()


class NodeState(Value, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def down(self) -> bool:
        return any(c.type == "Ready" and c.status != "True" for c in self.status.conditions)

    @property
    def leaving(self) -> bool:
        """Whether its deletion has begun."""
        tainted = any(taint.key == _SCALED_DOWN for taint in self.spec.taints)
        return tainted or bool(self.metadata.deletion_timestamp)


async def read_state(api: Api, name: str) -> NodeState | None:
    listed = await api.list("/api/v1/nodes", NodeState, fieldSelector=f"metadata.name={name}")
    return listed[0] if listed else None


async def read_states(api: Api) -> dict[str, NodeState]:
    return {node.metadata.name: node for node in await api.list("/api/v1/nodes", NodeState)}


async def require_state(api: Api, name: str) -> NodeState:
    if not (state := await read_state(api, name)):
        raise RefusedError(f"The Node {name} has been deleted. Join it again, if it is needed.")
    return state
