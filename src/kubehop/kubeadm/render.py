"""What a kubeadm would write, found by running it in a sandbox on a node."""

import re
from collections.abc import Mapping
from textwrap import dedent

from kubehop import yamlio
from kubehop.errors import RefusedError
from kubehop.host.scripts import pack, script, unpack
from kubehop.host.transport import Host, last_lines
from kubehop.model import layout

_ATTACHED = re.compile(r"^\[dryrun\] Attached object:\n((?:(?!\[|$).*\n|\n(?=[\t ]))*)", re.M)
_WANTED = (
    *(layout.KUBEADM_CONFIG, layout.SHARED_KUBELET_CONFIG, layout.COREFILE),
    *(layout.PROXY, layout.COREDNS, layout.COREDNS_ROLE),
)


async def render(
    host: Host,
    kubeadm: str,
    what: str,
    config: str,
    patches: Mapping[str, str],
    resolved: bool = False,
) -> dict[str, str]:
    """Run kubeadm in a sandbox, and return the files that it wrote, by name.

    `what` is `manifests`, `kubelet` or `objects`.
    """
    result = await host.run(
        'script=$1; shift; exec unshare --mount --net sh -c "$script" render "$@"',
        *(script("kubeadm/render"), kubeadm, what, "active" if resolved else "inactive"),
        stdin=pack({"config.yaml": config} | {f"patches/{n}": t for n, t in patches.items()}),
        check=False,
    )
    if result.status:
        raise RefusedError(
            f"{host.name}: {kubeadm} cannot render the {what}: {complaint(result.stderr)}\n"
            "Correct the stored configuration or the patch that it names."
        )
    return unpack(result.stdout)


def objects_in(dry_run: str) -> dict[str, str]:
    """Extract the objects that `kubeadm init --dry-run` would create, as text by key."""
    objects = {}
    for block in _ATTACHED.findall(dry_run):
        text = re.sub(r"(?m)^\t", "", dedent(block)).rstrip() + "\n"
        kind = re.search(r"(?m)^kind: (\w+)", text)
        if not kind or kind[1] not in ("ConfigMap", "DaemonSet", "Deployment", "ClusterRole"):
            continue
        name = yamlio.load(text, "kubeadm's dry run")["metadata"]["name"]
        key = f"{kind[1].lower()}/{re.sub(r'^(kubelet-config)-.*', r'kubelet-config', name)}"
        if key in _WANTED:
            objects[key] = text
    return objects


def complaint(output: str) -> str:
    """Extract kubeadm's error, without its progress lines and its advice on stack traces."""
    noise = re.compile(r"[IW]\d{4} |\[[\w/-]+\] (?!FATAL|Some fatal)|To see the stack trace")
    lines = [line for line in output.splitlines() if not noise.match(line)]
    return last_lines("\n".join(lines) or output, 6)
