"""The detached jobs. Each is plain data, and goes on whether or not a run watches it."""

import json

from kubehop.host.runtime import SCRIPTS
from kubehop.host.scripts import script
from kubehop.model import layout
from tests.memory import kubeadm

SNAPSHOT = f"{layout.HOME}/restore/in/etcd.db"
NEW_DATA = "/var/lib/etcd/kubehop-restore/new"
RESTORE_STATE = f"{layout.HOME}/restore/state"
STATES = {"prepare": "prepared", "stop": "stopped", "start": "started"}


class Job:
    """What journal.sh gives every job. `finish` is called once `seconds` have passed."""

    seconds = 0

    def __init__(self, ident, inputs, machine):
        self.id, self.inputs, self.machine = ident, inputs, machine
        self.due = machine.clock.elapsed + self.seconds
        self.journal, self.report, self.pending = [], "", True
        assert not any(name.startswith("packages/") for name in inputs), "nodes have no packages"

    def start(self, cluster):
        if refusal := next(self.refusals(), None):
            self.end("refused", refusal)
        else:
            self.begin(cluster)

    def begin(self, cluster):
        self.journal.append("begun")

    def end(self, word, report=""):
        self.journal.append(f"end {word}")
        self.report, self.pending = report, False

    def entries(self):
        """Return the path of each entry in files/."""
        named = (name for name in self.inputs if name.startswith("files/") and ".path" in name)
        return {name.removesuffix(".path"): self.inputs[name] for name in named}

    def refusals(self):
        machine = self.machine
        for version, kind, path in map(str.split, self.inputs.get("binaries", "").splitlines()):
            running = kind == "running-kubelet"
            found = machine.processes["kubelet"].version if running else machine.version_of(path)
            if found != version:
                yield f"the plan was made for {kind} {version}, but {path} says: {found}"
        for entry, path in self.entries().items():
            if self.inputs.get(f"{entry}.expected") not in (None, machine.digest(path)):
                yield f"{path} has changed since the plan was made"
            if (link := self.inputs.get(f"{entry}.link")) and link not in machine.files:
                yield f"{link} is gone"

    def place_files(self):
        machine = self.machine
        for entry, path in self.entries().items():
            if f"{entry}.keep" in self.inputs and path in machine.files:
                machine.write(f"{layout.KEPT}/{machine.digest(path)}", machine.text(path))
            link = self.inputs.get(f"{entry}.link")
            machine.write(path, machine.text(link) if link else self.inputs.get(f"{entry}.new"))


class Swap(Job):
    seconds = 25

    @property
    def restarts(self):
        return [*self.inputs["restart"].split(), *["kubelet"] * ("kubelet" in self.inputs)]

    def begin(self, cluster):
        assert "trial" not in self.inputs, "the swap in memory has no trials"
        machine = self.machine
        for part in self.inputs["restart"].split():
            self.inputs.setdefault(f"files/{part}.new", machine.text(layout.path_of(part)))
            others = cluster.etcd.members.keys() - {machine.name}
            assert others <= set(cluster.running(part)), f"{part} would be down on two nodes"
        if "renew.yaml" in self.inputs:
            kubeadm.renew_certificates(machine, self.inputs)
        self.inputs |= kubeadm.reissue_certificates(machine, self.inputs)
        for name in self.restarts:
            del machine.processes[name]
        self.journal += ["begun", f"stopping {' '.join(self.restarts)}"]

    def finish(self, cluster):
        machine = self.machine
        fails, machine.rolls_back = machine.rolls_back, False
        if not fails:
            self.place_files()
        for name in self.restarts:
            machine.start(name)
            self.journal.append(f"awaiting {name}")
        if fails:
            self.journal.append("rolling back")
            self.end("old", f"{self.restarts[0]} keeps exiting. Its last log lines:\n")
        else:
            self.end("new")


class Upgrade(Job):
    seconds = 8

    def finish(self, cluster):
        assert not any(name.startswith("hidden/") for name in self.inputs)
        report = kubeadm.upgrade(cluster, self.machine, self.inputs)
        self.place_files()
        self.end("ok", report)


class Restore(Job):
    """One stage of restore.sh. A snapshot is the API's objects as JSON, and then its digest."""

    seconds = 5

    def finish(self, cluster):
        machine, stage, attempt = self.machine, self.inputs["stage"], self.inputs["restore"]
        match stage:
            case "prepare":
                objects, _ = json.JSONDecoder().raw_decode(machine.text(SNAPSHOT))
                machine.write(NEW_DATA, json.dumps(objects))
                machine.write(SNAPSHOT, None)
            case "stop":
                machine.processes.clear()
            case "start":
                self.place_files()
                if not cluster.running(layout.ETCD):
                    cluster.api.objects = json.loads(machine.text(NEW_DATA))
                    cluster.api.revision = int(attempt.split()[2])
                machine.write(NEW_DATA, None)
                for name in ("kubelet", *layout.STATIC_PODS):
                    machine.start(name)
            case "kubelet":
                self.place_files()
                machine.start("kubelet")
        if stage in STATES:
            machine.write(RESTORE_STATE, f"{attempt} {STATES[stage]}")
        self.end("ok")


class Put(Job):
    seconds = 4

    def finish(self, cluster):
        machine, inputs = self.machine, self.inputs
        self.place_files()
        if path := inputs.get("client-certificate"):  # The link stands for the file, too.
            machine.write(f"{layout.KUBELET_PKI}/kubelet-client-current.pem", machine.text(path))
            machine.write(path, None)
        if "renew.yaml" in inputs:
            kubeadm.renew_certificates(machine, self.inputs)
        if "stale" in inputs:
            kubeadm.certify_for_join(machine, inputs)
        laid = [p for p in layout.STATIC_PODS if layout.path_of(p) in self.entries().values()]
        if "kubelet" in inputs:  # It starts whatever has a manifest and does not run.
            present = (p for p in layout.STATIC_PODS if layout.path_of(p) in machine.files)
            laid += ["kubelet", *(part for part in present if part not in machine.processes)]
        for name in dict.fromkeys([*laid, *inputs["restart"].split()]):
            machine.start(name)
        self.end("ok")


class Recover(Job):
    seconds = 40

    def begin(self, cluster):
        assert "--force-new-cluster=true" in self.inputs["files/etcd.new"]
        self.machine.processes.clear()

    def finish(self, cluster):
        name = self.machine.name
        cluster.etcd.members = {name: cluster.etcd.members[name]}
        for part in ("kubelet", *layout.STATIC_PODS):
            self.machine.start(part)
        self.end("ok")


class Retire(Job):
    seconds = 10

    def finish(self, cluster):
        machine = self.machine
        parts = self.inputs["restart"].split()
        if "gently" not in self.inputs:
            parts = layout.STATIC_PODS
            machine.processes.clear()
            machine.write(layout.KUBELET_CONF, None)
            machine.write(f"{layout.REMOVED}/node", self.inputs["name"])
        for part in parts:
            machine.processes.pop(part, None)
            machine.write(layout.path_of(part), None)
        self.end("ok")


class Upkeep(Swap):
    """A command that is `exit N` fails. Any other succeeds."""

    seconds = 60

    def begin(self, cluster):
        machine, inputs = self.machine, self.inputs
        assert cluster.api.get("nodes", machine.name)["spec"].get("unschedulable")
        self.fails = "\nexit " in inputs.get("command", "")
        is_needed = inputs.get("reboot") == "always" or "/run/reboot-required" in machine.files
        self.reboots = "reboot" in inputs and is_needed and not self.fails
        machine.counts.update({"command": "command" in inputs, "boot": self.reboots})
        if self.reboots or "runtime" in inputs:
            for part in inputs["restart"].split():
                others = cluster.etcd.members.keys() - {machine.name}
                assert others <= set(cluster.running(part)), f"{part} would be down on two nodes"
            machine.processes.clear()

    def finish(self, cluster):
        machine = self.machine
        for name in self.restarts if not machine.processes else ():
            machine.start(name)
            self.journal.append(f"awaiting {name}")
        rolls_back, machine.rolls_back = machine.rolls_back, False
        if rolls_back:
            return self.end("old", "kubehop-proof did not start. Its last log lines:\n")
        self.place_files()
        machine.containerd = self.inputs.get("runtime", machine.containerd)
        if self.fails:
            return self.end("failed", "The command exited with 7.\n")
        if "mark" in self.inputs:
            machine.write(layout.UPKEEP, self.inputs["mark"])
        return self.end("ok")


def job_for(ident, inputs, machine):
    kinds = {
        script("journal", "other_pods", "static_pods", "swap"): Swap,
        script("journal", "kubeadm/upgrade", "kubeadm/confirm"): Upgrade,
        script("journal", "restore_tool", "restore"): Restore,
        script("journal", "other_pods", "static_pods", "put"): Put,
        script("journal", "other_pods", "static_pods", "recover"): Recover,
        script("journal", "other_pods", "static_pods", "retire"): Retire,
        script("journal", "other_pods", "static_pods", "boot", *SCRIPTS, "upkeep"): Upkeep,
    }
    assert inputs["run.sh"] in kinds, f"a node in memory cannot run the job {inputs['title']!r}"
    return kinds[inputs["run.sh"]](ident, inputs, machine)
