"""A kubeadm cluster in memory, for the product's own code to observe and change.

`example.py` builds one, and `access.py` connects to it. Whatever it does not understand fails the
test. It is plain data, so a copy of it is what a kill at that moment would leave.
"""

import pickle

from kubehop import yamlio
from kubehop.model import layout
from tests.memory import controllers
from tests.memory.api_server import StatusError, parse_path


class Cluster:
    def __init__(self, clock, api, machines, etcd, authority):
        self.clock, self.api, self.machines, self.etcd = clock, api, machines, etcd
        self.authority, self.login_expired = authority, False
        """These two are of the operator's kubeconfig."""
        self.secured = None
        """Its `Secured`, if its keys are real."""
        self.names = {}
        """The address of each name that the nodes can resolve."""
        self.rollouts = {}
        """By workload and generation, the time at which its pods are ready."""
        self.changes = []
        """Each write to the API and each job or write on a node, in words."""
        self.on_change = None
        """Called with each of them, once it has taken effect and before it is answered."""
        self._reconciled = None

    def __getstate__(self):
        return vars(self) | {"on_change": None}

    def copy(self):
        return pickle.loads(pickle.dumps(self))

    def changed(self, what):
        self._reconciled = None
        self.changes.append(what)
        if self.on_change:
            self.on_change(what)

    def running(self, part):
        """Return the names of the nodes on which that process runs."""
        return [name for name, machine in self.machines.items() if part in machine.processes]

    def working(self, part):
        """Return those of them whose certificates are valid."""
        return [n for n in self.running(part) if not self.machines[n].processes[part].expired]

    def serving(self):
        """Return the names of the nodes whose API server is ready."""
        members = self.working(layout.ETCD)
        servers = (name for name in self.working(layout.APISERVER) if name in members)
        return list(servers) if self.etcd.has_quorum(members) else []

    def wait(self, seconds):
        self.clock.elapsed += seconds
        self.catch_up()

    def catch_up(self):
        """Let the jobs and the controllers do what is due by now."""
        if self._reconciled == self.clock.elapsed:
            return
        for machine in self.machines.values():
            if machine.job and machine.job.pending and machine.job.due <= self.clock.elapsed:
                machine.job.finish(self)
        self.etcd.elect(self.working(layout.ETCD))
        controllers.reconcile(self)
        if self.secured:
            self.secured.reconcile(self)
        self._reconciled = self.clock.elapsed

    def serve(self, method, path, params, body):
        """Answer one request to the API, or raise `StatusError`."""
        if path == "/version":
            server = self.machines[self.running(layout.APISERVER)[0]].processes[layout.APISERVER]
            return {"gitVersion": f"v{server.version}"}
        if path == "/api/v1":
            verbs = ["get", "list", "patch"]
            return {"resources": [{"name": each, "verbs": verbs} for each in ("pods", "secrets")]}
        if path == "/apis/apiregistration.k8s.io/v1":
            return {"resources": [{"name": "apiservices", "verbs": ["get", "list", "patch"]}]}
        if path.startswith("/apis/") and path.count("/") == 2:  # Discovery of a removed API.
            raise StatusError(404, "NotFound")
        resource, name, subresource = parse_path(path)
        if self.etcd.full and method not in ("GET", "DELETE"):
            raise StatusError(500, "etcdserver: mvcc: database space exceeded")
        match method, name, subresource:
            case "GET", None, None:
                return self.api.list(resource, params)
            case "GET", _, None:
                return self.api.get(resource, name)
            case "GET", _, "proxy/configz":
                config = self.machines[name].processes["kubelet"].config
                return {"kubeletconfig": yamlio.load(config, name)}
            case "POST", None, None:
                if "/namespaces/kube-system/" in path:
                    body["metadata"]["namespace"] = "kube-system"
                answer, name = self.api.create(resource, body), body["metadata"]["name"]
            case "POST", _, "eviction":
                answer, method = self.api.delete(resource, name, body["deleteOptions"]), "EVICT"
            case "PUT", _, None:
                answer = self.api.replace(resource, name, body)
            case "PATCH", _, None:
                answer = self.api.patch(resource, name, body)
            case "PATCH", _, "status":
                answer = self.api.patch_status(resource, name, body)
            case "DELETE", _, None:
                answer = self.api.delete(resource, name, body)
            case _:
                raise AssertionError(f"the API in memory does not serve {method} {path}")
        assert "dryRun" not in params
        if self.secured and (method, resource) == ("PATCH", "secrets"):
            self.secured.seal(self, name)
        if (method, resource) != ("PUT", "leases"):  # The lock is renewed all the time.
            self.changed(f"{method} {resource}/{name}")
        return answer
