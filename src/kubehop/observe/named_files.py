"""The files that control-plane components' flags name, as they are on one node."""

from kubehop.diff.named_files import shared_files
from kubehop.facts.endpoints import manifests_of
from kubehop.host.scripts import script
from kubehop.model.cluster.machine import NamedFile
from kubehop.model.cluster.snapshot import Node
from kubehop.observe.access import Access

_DESCRIBE = """
for path; do
  if [ -f "$path" ]; then echo "$(digest "$path") $(stat -L -c %Y "$path")"; else echo absent 0; fi
done
"""


async def read_named_files(access: Access, node: Node) -> list[NamedFile]:
    """Read the digest and time of each file. The content stays on the node."""
    named = [
        (part, flag, path)
        for part, manifest in manifests_of(node).items()
        for flag, path in shared_files(manifest, part).items()
    ]
    result = await access.host(node).run(script() + _DESCRIBE, *(path for _, _, path in named))
    return [
        NamedFile(*place, digest, int(modified) if modified.isdecimal() else 0)
        for place, line in zip(named, result.text.splitlines(), strict=False)
        for digest, _, modified in [line.partition(" ")]
    ]
