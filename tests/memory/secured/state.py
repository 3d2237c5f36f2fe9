"""What was made with a key and outlives it: stored Secrets, tokens, and copies of the CAs."""

import base64
import json
from datetime import timedelta

from kubehop.errors import RefusedError
from kubehop.model.layout import APISERVER, CONTROLLER_MANAGER
from tests.memory.controllers import READY, SILENT
from tests.memory.secured import chains, servers
from tests.memory.secured.lockouts import lockouts

EXTENSIONS = "extension-apiserver-authentication"
TOKEN_SECRET = "kubernetes.io/service-account-token"
START_TIME = timedelta(seconds=5)
_PROJECTED = {"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]}


class Secured:
    def __init__(self, login):
        self.login = login
        """The certificate and key in the operator's kubeconfig."""
        self.unserved = {}
        """The encryption key of each Secret that is in etcd, and that the API does not list."""
        self.trusted = {}
        """By pod, the CAs that it has read at its start."""
        self.tokens = {}
        """By pod, the kubelet that has asked for its token, and the ID of the key."""
        self.stale_requests = 0
        """How many requests with a stale token each API server counts in a second."""
        self.lockouts = set()
        """All that `lockouts` has ever found."""
        self.originals = frozenset()
        """The certificates and keys that the cluster began with."""
        self._ready_at, self._requests = {}, 0

    def answerer(self, cluster):
        """Return the next API server's node, as a load balancer would."""
        self._requests += 1
        names = cluster.serving()
        return cluster.machines[names[self._requests % len(names)]]

    def lets_in(self, cluster, client):
        """Shake hands. The client must trust the server, which may then reject it."""
        server, now = servers.api_server(self.answerer(cluster)), cluster.clock.now
        if not chains.accepts(client.trusted, server.own, now):
            raise RefusedError("The certificate of the API server is not trusted.")
        return not client.own or chains.accepts(server.trusted, client.own, now)

    def seal(self, cluster, name):
        """Note the key that a Secret is written with. It is in the object, and so in a snapshot."""
        secret = cluster.api.get("secrets", name)
        secret["sealed"] = servers.encryption_keys(self.answerer(cluster))[0]

    def reconcile(self, cluster):
        if cluster.serving():
            self._publish_for_extensions(cluster)
            for name in cluster.working(CONTROLLER_MANAGER)[:1]:
                self._control(cluster, cluster.machines[name])
            self._run_pods(cluster)
        self.lockouts.update(lockouts(cluster))

    def _publish_for_extensions(self, cluster):
        """Each API server adds its CAs, and none removes any."""
        if EXTENSIONS not in cluster.api.objects["configmaps"]:
            metadata = {"name": EXTENSIONS, "namespace": "kube-system"}
            cluster.api.create("configmaps", {"metadata": metadata, "data": {}})
        data = cluster.api.get("configmaps", EXTENSIONS)["data"]
        for machine in map(cluster.machines.get, cluster.serving()):
            for entry in ("client-ca-file", "requestheader-client-ca-file"):
                both = data.get(entry, "") + servers.loaded(machine, APISERVER, f"--{entry}")
                data[entry] = "".join(dict.fromkeys(chains.blocks(both)))

    def _control(self, cluster, leader):
        root = servers.loaded(leader, CONTROLLER_MANAGER, "--root-ca-file")
        cluster.api.get("configmaps", "kube-root-ca.crt")["data"]["ca.crt"] = root
        for name, secret in cluster.api.objects["secrets"].items():
            if secret["type"] == TOKEN_SECRET and "token" not in secret["data"]:
                header = header_of(servers.signing_key(leader, CONTROLLER_MANAGER))
                secret["data"]["token"] = chains.encoded(f"{header}.claims.signature")
                self.seal(cluster, name)

    def _run_pods(self, cluster):
        """A pod reads the CA once. Its kubelet asks for a token whenever either of them starts."""
        now, pods = cluster.clock.now, {}
        for pod in cluster.api.objects["pods"].values():
            if "annotations" not in pod["metadata"] and pod["spec"]["nodeName"]:  # No mirror pod.
                pods[pod["metadata"]["uid"]] = pod
        for uid in self.trusted.keys() - pods.keys():
            del self.trusted[uid]
            self.tokens.pop(uid, None)
        for uid, pod in pods.items():
            if uid not in self.trusted:
                self._start(cluster, pod)
            kubelet = cluster.machines[pod["spec"]["nodeName"]].processes.get("kubelet")
            if kubelet and self.tokens.get(uid, [None])[0] != kubelet.pid:
                self.tokens[uid] = kubelet.pid, servers.signing_key(self.answerer(cluster))
            is_ready = now >= self._ready_at[uid] and pod["spec"].get("hostname") != "broken"
            pod["status"]["conditions"] = READY if is_ready else SILENT

    def _start(self, cluster, pod):
        metadata, now = pod["metadata"], cluster.clock.now
        metadata["creationTimestamp"] = now.replace(microsecond=0).isoformat()
        volume = {"name": "kube-api-access", "projected": _PROJECTED}
        pod["spec"] = pod["spec"] | {"volumes": [*pod["spec"].get("volumes", ()), volume]}
        root = cluster.api.get("configmaps", "kube-root-ca.crt")["data"]["ca.crt"]
        self.trusted[metadata["uid"]], self._ready_at[metadata["uid"]] = root, now + START_TIME


def header_of(key_id):
    header = json.dumps({"alg": "ES256", "kid": key_id}).encode()
    return base64.urlsafe_b64encode(header).decode().rstrip("=")
