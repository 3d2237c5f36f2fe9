"""What the kubelets, the controllers and the scheduler do to the API's objects."""

from kubehop.model import layout
from tests.memory.api_server import HEARTBEATS

ROLLOUT_SECONDS = 10
READY, SILENT = ([{"type": "Ready", "status": each}] for each in ("True", "Unknown"))


def reconcile(cluster):
    for machine in cluster.machines.values():
        if cluster.serving():
            report_node(cluster.api, machine)
    renew_leader_leases(cluster)
    roll_out(cluster)
    run_dns_pods(cluster.api)
    run_job_pods(cluster.api)


def report_node(api, machine):
    """Keep the Node's version and the mirror pods up to date, as a running kubelet does."""
    kubelet, node = machine.processes.get("kubelet"), api.objects["nodes"].get(machine.name)
    if not node or (machine.reachable and not kubelet):  # A swap is shorter than the grace period.
        return
    heard = bool(kubelet and not kubelet.expired)
    if not heard or "conditions" not in node["status"] or node["status"]["conditions"] == SILENT:
        node["status"]["conditions"] = READY if heard else SILENT
    if not heard:
        return
    renewed = {"renewTime": machine.clock.now.isoformat()}
    api.objects[HEARTBEATS][machine.name] = {"metadata": {"name": machine.name}, "spec": renewed}
    node["status"]["nodeInfo"]["kubeletVersion"] = f"v{kubelet.version}"
    if "containerd" in node["status"]["nodeInfo"].get("containerRuntimeVersion", ""):
        node["status"]["nodeInfo"]["containerRuntimeVersion"] = f"containerd://{machine.containerd}"
    for part in machine.processes.keys() - {"kubelet"}:
        name, manifest = f"{part}-{machine.name}", machine.manifest(part)
        mirror = {"annotations": {"kubernetes.io/config.mirror": name}}
        api.objects["pods"][name] = pod(name, manifest, machine.name, **mirror)


def renew_leader_leases(cluster):
    for part in (layout.CONTROLLER_MANAGER, layout.SCHEDULER):
        if cluster.running(part):
            renewed = {"renewTime": cluster.clock.now.replace(microsecond=0).isoformat()}
            cluster.api.objects["leases"][part] = {"metadata": {"name": part}, "spec": renewed}


def roll_out(cluster):
    """Have a changed Deployment or DaemonSet report its new generation after a while."""
    for resource in ("deployments", "daemonsets"):
        for name, workload in cluster.api.objects[resource].items():
            generation, now = workload["metadata"]["generation"], cluster.clock.elapsed
            if now >= cluster.rollouts.setdefault((name, generation), now + ROLLOUT_SECONDS):
                workload["status"]["observedGeneration"] = generation


def run_dns_pods(api):
    """Replace evicted CoreDNS pods. They are the workload that drains have to move."""
    spec = api.get("deployments", "coredns")["spec"]
    nodes = api.objects["nodes"].items()
    free = [name for name, node in nodes if not node["spec"].get("unschedulable")]
    present = [name for name in api.objects["pods"] if name.startswith("coredns-")]
    for _ in range(spec["replicas"] - len(present) if free else 0):
        name = f"coredns-{api.revision}"
        api.create(
            "pods", pod(name, spec["template"], free[-1], **owned_by("ReplicaSet", "coredns"))
        )


def run_job_pods(api):
    """Give each Job one pod that is never scheduled, and remove it with the Job."""
    pods, jobs = api.objects["pods"], api.objects["jobs"]
    for name, each in list(pods.items()):
        if each["metadata"].get("labels", {}).get("job-name") not in (None, *jobs):
            del pods[name]
    for name, job in jobs.items():
        template = job["spec"]["template"]
        labels = template["metadata"]["labels"] | {"job-name": name}
        pending = pod(name, template, "", labels=labels, **owned_by("Job", name))
        pods.setdefault(name, pending | {"status": {"phase": "Pending"}})


def owned_by(kind, name):
    group = "batch" if kind == "Job" else "apps"
    owner = {"apiVersion": f"{group}/v1", "kind": kind, "name": name, "controller": True}
    return {"ownerReferences": [owner]}


def pod(name, template, node, **metadata):
    identity = {"name": name, "namespace": "kube-system", "uid": name}
    return {
        "kind": "Pod",
        "metadata": identity | {"labels": template["metadata"]["labels"]} | metadata,
        "spec": template["spec"] | {"nodeName": node},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    }
