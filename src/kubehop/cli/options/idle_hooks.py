"""Refusing hooks on the command line that a plan would never call."""

from kubehop.cli.options.shared import Options
from kubehop.cli.options.unused import flag, given
from kubehop.errors import InputError
from kubehop.model.planning.plan import Plan
from kubehop.model.planning.steps import Roll, Swap
from kubehop.plan.settings.unfinished import ends_unfinished


def require_hooks_in_change(flags: Options, plan: Plan) -> None:
    """Refuse the hooks that a change of settings or certificates would never call.

    What is left of an earlier run passes, so that the same command can finish or repeat it.
    """
    steps = [step for hop in plan.hops for step in hop.all_steps]
    if ends_unfinished(plan) or not any(isinstance(step, Swap) for step in steps):
        return
    rolls = [step for step in steps if isinstance(step, Roll)]
    if not rolls and (idle := given(flags, ("before_node", "after_node"))):
        raise InputError(
            f"This change restarts no kubelet, so {' and '.join(map(flag, idle))} would never "
            "run. Use --gate or --lb-hook around the restarts of the control plane."
        )
    if flags.while_drained and not any(roll.drain for roll in rolls):
        raise InputError(
            "This change drains no node, so --while-drained would never run. Leave it out."
        )


def require_hooks_in_upgrade(flags: Options, plan: Plan) -> None:
    """Refuse --while-drained for an upgrade that moves kubelets without draining.

    A plan that moves no kubelet passes, since one command line serves a whole campaign.
    """
    rolls = [step for hop in plan.hops for step in hop.all_steps if isinstance(step, Roll)]
    moves = any(roll.swap and roll.swap.kubelet for roll in rolls)
    if flags.while_drained and moves and not any(roll.drain for roll in rolls):
        raise InputError(
            "This upgrade drains no node, so --while-drained would never run. A patch release "
            "drains only with --drain-patches. Add that, or leave the hook out."
        )
