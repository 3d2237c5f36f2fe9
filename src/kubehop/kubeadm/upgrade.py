"""`kubeadm upgrade`: its dry run, its real run, and what each says."""

import re

from kubehop.host.binaries import planned_binaries
from kubehop.host.installers.manager import Manager
from kubehop.host.job import Inputs, Outcome, file_inputs, one_per_line, run_job
from kubehop.host.scripts import pack, script
from kubehop.host.transport import Host, last_lines
from kubehop.kubeadm.render import complaint
from kubehop.model import layout
from kubehop.model.cluster.snapshot import Node, Objection
from kubehop.model.planning import checks
from kubehop.model.planning.steps import Kubeadm
from kubehop.model.value import to_json

_PREFLIGHT = re.compile(r"\[(ERROR|WARNING) ([^\]]+)\]: (.*)")
_EQUAL = re.compile(r"(?i)current and new manifests of (\S+) are equal")


async def dry_run(host: Host, kubeadm: str, step: Kubeadm) -> tuple[Objection, ...]:
    """Run `kubeadm upgrade --dry-run` in a sandbox, and return its errors and warnings."""
    inputs = _inputs(kubeadm, step, "--dry-run")
    result = await host.run(
        'exec unshare --mount sh -c "$1"',
        script("kubeadm/upgrade", "kubeadm/dry_run"),
        stdin=pack(inputs),
        timeout=300,
        check=False,
    )
    objections = [
        Objection(check, last_lines(message, 1), fatal=level == "ERROR")
        for level, check, message in _PREFLIGHT.findall(result.stderr)
    ]
    if result.status and not any(objection.fatal for objection in objections):
        unnamed = _PREFLIGHT.sub("", result.stderr)
        objections.append(Objection(checks.KUBEADM_POLICY.name, complaint(unnamed), fatal=True))
    return tuple(dict.fromkeys(objections))


async def upgrade(host: Host, node: Node, step: Kubeadm) -> Outcome:
    """Run `kubeadm upgrade` as a job. `node` is as the plan saw it."""
    inputs = _inputs(layout.staged(step.version, "kubeadm"), step)
    inputs |= file_inputs(step.writes, step.installs) | planned_binaries(node, step)
    inputs |= {f"hidden/{number}.json": to_json(each) for number, each in enumerate(step.hide)}
    title = f"kubeadm {' '.join(step.arguments[:2])} to {step.version}"
    scripts = ["kubeadm/upgrade", "kubeadm/confirm"]
    if step.packages:
        manager = Manager(host, step.packages.manager)
        inputs |= await manager.job_inputs(step.packages)
        scripts[:0] = manager.scripts
    return await run_job(host, title, scripts, inputs, lambda _: None)


def found_equal(report: str) -> set[str]:
    """Name the static pods whose manifest kubeadm found equal to its own."""
    return set(_EQUAL.findall(report))


def _inputs(kubeadm: str, step: Kubeadm, *more: str) -> Inputs:
    return {
        "kubeadm": kubeadm,
        "arguments": one_per_line([*step.arguments, *more]),
        **{f"patches/{name}": text for name, text in step.patches.items()},
        **{f"stand-ins/{part}.yaml": text for part, text in step.stand_ins.items()},
    }
