"""The recorded cluster with as many workers as are wanted."""

from msgspec.structs import replace

from tests.plan.example import cluster, node_of


def grown(workers):
    """Each is a copy of w1, with all that was rendered and observed for it."""
    snapshot = cluster()
    names = [f"worker-{number:04}" for number in range(workers)]
    model = node_of(snapshot, "w1")

    def spread(by_node):
        copies = dict.fromkeys(names, by_node["w1"]) if "w1" in by_node else {}
        return by_node | copies

    around = snapshot.surroundings
    return replace(
        snapshot,
        nodes=(*snapshot.control_planes, *(replace(model, name=name) for name in names)),
        renders={
            v: replace(each, files=spread(each.files)) for v, each in snapshot.renders.items()
        },
        surroundings=around
        and replace(around, hosts=spread(around.hosts), images=spread(around.images)),
    )
