"""What a change of settings restarts."""

import pytest
from msgspec.structs import replace

from kubehop.config.settings import assign
from kubehop.model.cluster.snapshot import Rendered
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER, SCHEDULER
from kubehop.model.planning.request import Request
from kubehop.model.planning.steps import Swap
from kubehop.plan.settings.history import settings_of
from kubehop.plan.settings.planner import Proposal, plan_settings
from tests.plan.example import OLD, cluster


def with_flag(render, part):
    """The recording has no render of other settings, so the flag is put into its own."""
    files = {name: dict(made) for name, made in render.files.items()}
    for made in files.values():
        if part in made:
            text = made[part].plain.replace(f"    - {part}\n", f"    - {part}\n    - --v=4\n")
            made[part] = Rendered(text, text)
    return replace(render, files=files)


@pytest.mark.parametrize(
    ("key", "restarted"),
    [
        ("apiServer", (APISERVER, CONTROLLER_MANAGER)),
        ("controllerManager", (CONTROLLER_MANAGER,)),
        ("scheduler", (SCHEDULER,)),
    ],
)
def test_a_flag_restarts_its_component_and_what_must_not_outlive_it(key, restarted):
    snapshot = cluster()
    old, render = settings_of(snapshot), snapshot.renders[OLD]
    new = assign(old, [f"{key}.extraArgs.v=4"])
    proposal = Proposal(old, new, with_flag(render, restarted[0]), render, roll_out=False)
    [hop] = plan_settings(snapshot, Request(OLD), proposal)[0].hops
    assert {step.restart for step in hop.steps if isinstance(step, Swap)} == {restarted}
