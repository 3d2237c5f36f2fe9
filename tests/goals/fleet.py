"""Make workers leave and join a cluster in memory, at a chosen moment of a run."""


def delete(cluster, name):
    cluster.machines[name].reachable = False
    cluster.machines[name].processes.clear()
    cluster.api.objects["nodes"].pop(name, None)


def when(subject, message, act):
    """Return a listener that acts at the first such event. `heard` has all the events."""

    def listener(event):
        listener.heard.append(f"{event.subject}: {event.message}")
        if not listener.acted and event.subject == subject and message in event.message:
            listener.acted = True
            act()

    listener.heard, listener.acted = [], False
    return listener


def kubelets(cluster):
    nodes = cluster.api.objects["nodes"]
    return {name: cluster.machines[name].processes["kubelet"].version for name in nodes}


def leave(cluster):
    """Take w2 out of the cluster, and return a function that lets it join."""
    node = cluster.api.objects["nodes"].pop("w2")
    kubelet = cluster.machines["w2"].processes.pop("kubelet")

    def join():
        cluster.api.create("nodes", node)
        cluster.machines["w2"].processes["kubelet"] = kubelet

    return join
