"""The last lines of a run that has succeeded, derived from its ledger."""

from kubehop.model.ledger import Ledger
from kubehop.model.planning.steps import Roll, Swap, Update
from kubehop.report.terminal import Line, names, paragraph


def closing_lines(ledger: Ledger) -> list[Line]:
    """Say what was restarted, drained and updated, and where the backup is."""
    steps = ledger.finished
    swaps = [step for step in steps if isinstance(step, Swap)]
    hosts = {s.node: s.upkeep for s in steps if isinstance(s, Roll) and s.upkeep}.items()
    subjects = {
        "Restarted static pods on": [swap.node for swap in swaps if swap.restart],
        "Restarted the kubelet on": [swap.node for swap in swaps if swap.kubelet],
        "Wrote files on": [swap.node for swap in swaps if not (swap.restart or swap.kubelet)],
        "Drained": [step.node for step in steps if isinstance(step, Roll) and step.drain],
        "Moved containerd on": [node for node, upkeep in hosts if upkeep.runtime],
        "Ran the command on": [node for node, upkeep in hosts if upkeep.script],
        "Rebooted": [node for node, upkeep in hosts if upkeep.reboot == "always"],
        "Rebooted, where needed,": [node for node, upkeep in hosts if upkeep.reboot == "if-needed"],
        "Updated": [step.key for step in steps if isinstance(step, Update)],
    }
    sentences = [
        f"{verb} {names(list(dict.fromkeys(each)))}." for verb, each in subjects.items() if each
    ]
    lines = paragraph(" ".join(sentences), indent=0) if sentences else []
    return [*lines, *(f"A backup is in {folder}." for folder in ledger.backups)]
