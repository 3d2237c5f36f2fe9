"""What a failed rollback would cut off, if the nodes are reached only through the API."""

from msgspec.structs import replace

from kubehop.model.layout import THE_KUBELET
from kubehop.model.planning import checks
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Action, Swap
from kubehop.model.text import listed
from kubehop.plan.nodes.static_pods import stops_api

_FIX = "Make sure that you have SSH or a console for that case."


def with_way_in_warnings(plan: Plan, control_planes: int) -> Plan:
    """Return the plan with a warning for each way in which its swaps could lock kubehop out."""
    steps = [step for hop in plan.hops for step in hop.all_steps]
    swaps = [s for s in steps if isinstance(s, Swap) or (isinstance(s, Action) and s.swaps)]
    nodes_by_risk = {
        "The API stops during its swap. If the rollback fails too, the API stays down, and no pod "
        "can reach any node.": [each.node for each in swaps if stops_api(each, control_planes)],
        "Its kubelet restarts. If the rollback fails too, no pod can reach this node.": [
            each.node or "the workers" for each in swaps if _restarts_kubelet(each)
        ],
    }
    warnings = (
        checks.NO_WAY_IN.warning(listed(sorted(set(nodes))), risk, _FIX)
        for risk, nodes in nodes_by_risk.items()
        if nodes
    )
    others = (each for each in plan.findings if not each.is_from(checks.NO_WAY_IN))
    return replace(plan, findings=(*others, *warnings))


def _restarts_kubelet(step: Swap | Action) -> bool:
    return bool(step.kubelet) if isinstance(step, Swap) else THE_KUBELET in step.restarts
