"""The recorded cluster, with a random secret under a random name in each place that is read."""

import hashlib
import json
import random
import string
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from kubehop import yamlio
from kubehop.host.transport import MAX_LINE
from kubehop.kube.nodes import MAX_REASON
from kubehop.model import layout
from kubehop.model.cluster.snapshot import CORDON_MARK, DEFERRED_MARK, Objection
from kubehop.model.layout import APISERVER, SCHEDULER
from kubehop.plan.edits.find import stamp_of
from kubehop.plan.settings.history import Revision, record, settings_of
from tests.plan.example import (
    NEW,
    cluster,
    node_of,
    with_field,
    with_file,
    with_machine,
    with_manifest,
    with_object,
    with_stored,
)

ALPHABETS = (
    string.ascii_lowercase,
    string.digits,
    string.ascii_letters + string.digits,
    string.ascii_letters + string.digits + "+_-.",
)
NOW = datetime(2025, 1, 1, tzinfo=UTC)
UNIT = "/etc/systemd/system/kubelet.service.d/20-site.conf"


class Planted:
    """`secrets` says where each one is, and `digests` are those of the files that hold some."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self.secrets = {}
        self.snapshot = cluster("cp2", "w2")
        self._static_pod()
        self._other_manifests()
        self._kubelet()
        self._addons()
        self._stored_config()
        self._patches()
        self._answers()
        self._node_and_lease()
        files = [file for node in self.snapshot.nodes for file in node.machine.files.values()]
        self.digests = {file.digest for file in files if self.found_in(file.text)}

    def found_in(self, text):
        return sorted(place for secret, place in self.secrets.items() if secret in text)

    def secret(self, place):
        alphabet = self._random.choice(ALPHABETS)
        ends = [self._random.choice(alphabet.strip("+_-.0")) for _ in range(2)]
        secret = "".join(self._random.choices(alphabet, k=self._random.randint(10, 24))).join(ends)
        self.secrets[secret] = place
        return secret

    def name(self):
        return "".join(self._random.choices(string.ascii_lowercase, k=self._random.randint(5, 9)))

    def variable(self):
        return f"{self.name()}_{self.name()}".upper()

    def _container(self, where):
        secret = lambda place: self.secret(f"{where}: {place}")  # noqa: E731
        header = {"name": f"X-{self.name()}", "value": secret("a probe's header")}
        return {
            "env": [
                {"name": self.variable(), "value": secret("a variable")},
                {"name": self.name(), "value": f"two\nlines {secret('lines')}\n"},
                {"name": "HTTPS_PROXY", "value": f"http://{secret('a user')}:{secret('proxy')}@p"},
                {"name": "http_proxy", "value": f"me:{secret('a proxy with no scheme')}@p:3128"},
            ],
            "lifecycle": {
                "preStop": {"exec": {"command": ["sh", "-c", f"tell {secret('a script')}"]}},
                "postStart": {
                    "httpGet": {
                        "port": 80,
                        "path": f"/up?{self.name()}={secret('a query')}",
                        "httpHeaders": [header],
                    }
                },
            },
        }

    def _flags(self, where):
        return [
            f"--{self.name()}={self.secret(f'{where}: a flag')}",
            *(f"--{self.name()}", self.secret(f"{where}: a flag's next word")),
        ]

    def _static_pod(self):
        pod = yamlio.load(node_of(self.snapshot, "cp2").text(layout.path_of(APISERVER)), "")
        main = pod["spec"]["containers"][0]
        login, query = self.secret("a URL's login"), self.secret("a URL's query")
        main["command"] += [
            *self._flags(APISERVER),
            f"--service-account-jwks-uri=https://{login}@keys.example/a?{self.name()}={query}",
        ]
        main |= self._container(APISERVER)
        words = [self.secret("a sidecar's argument"), f"-p{self.secret('a glued value')}"]
        pod["spec"]["containers"].append({"name": "side", "image": "side:1", "args": words})
        pod["metadata"]["annotations"][f"example.com/{self.name()}"] = self.secret("an annotation")
        pod["spec"][self.name()] = {self.name(): self.secret("an unknown field")}
        text = yamlio.dump(pod).replace("spec:\n", f"spec: # {self.secret('a comment')}\n")
        self.snapshot = with_manifest(self.snapshot, "cp2", APISERVER, text)

    def _other_manifests(self):
        container = {"name": "vip", "image": "vip:1", "args": self._flags("kube-vip")}
        container |= self._container("kube-vip")
        pod = {"kind": "Pod", "metadata": {"name": "vip"}, "spec": {"containers": [container]}}
        for name, text in {
            "vip.yaml": yamlio.dump(pod),
            "notes.txt": f"{self.secret('a stray file')}\n",
            "users.yaml": f"{self.secret('a key of a stray file')}: admin\n",
        }.items():
            self.snapshot = with_file(self.snapshot, "cp2", f"{layout.MANIFESTS}/{name}", text)

    def _kubelet(self):
        node, flags = node_of(self.snapshot, "w2"), self._flags("the kubelet")
        config = node.text(layout.KUBELET_CONFIG) + (
            f"# {self.secret('a comment of the kubelet')}\n"
            f"staticPodURLHeader:\n  {self.name()}: ['{self.secret('a header of the kubelet')}']\n"
        )
        for path, text in {
            layout.KUBELET_CONFIG: config,
            layout.KUBELET_FLAGS: node.text(layout.KUBELET_FLAGS).replace('="', f'="{flags[0]} '),
            "/etc/default/kubelet": (
                f"# {self.secret('a comment of an environment file')}\r\n"
                f'KUBELET_EXTRA_ARGS="--max-pods=200 \\\n  {" ".join(flags[1:])}"\n'
                f"export {self.variable()}='a {self.secret('an environment file')}'\n"
                f"{self.secret('a stray line')}\n"
            ),
            UNIT: (
                f'[Service]\nEnvironment="{self.variable()}={self.secret("a unit")}" TZ=UTC\n'
                f"ExecStartPre=/usr/bin/login {self.secret('a command of a unit')}\n"
            ),
            f"/etc/{self.name()}": f"{self.secret('an unknown file')},admin,1\n",
        }.items():
            self.snapshot = with_file(self.snapshot, "w2", path, text)
        process = node.machine.processes["kubelet"]
        running = replace(process, argv=(*process.argv, *flags))
        self.snapshot = with_machine(self.snapshot, "w2", processes={"kubelet": running})

    def _addons(self):
        plugins = (
            f"    {self.name()} example.org {self.secret('a plugin')} {{\n"
            f'        {self.name()} "a {self.secret("a property")}" # {self.secret("Corefile")}\n'
            f"        {self.secret('a word of a Corefile')}\n    }}\n    loop\n"
        )
        corefile = self.snapshot.data(layout.COREFILE)["Corefile"].replace("    loop\n", plugins)
        applied = "kubectl.kubernetes.io/last-applied-configuration"
        for key, path, value in (
            (layout.COREFILE, "data|Corefile", corefile),
            (layout.COREFILE, f"data|{self.name()}", self.secret("a ConfigMap's other key")),
            (layout.COREDNS, "metadata|annotations", {applied: self.secret("last-applied")}),
            (
                layout.PROXY,
                "spec|template|spec|containers|0|env",
                self._container("kube-proxy")["env"],
            ),
            (
                layout.PROXY_CONFIG,
                "data|kubeconfig.conf",
                self.snapshot.data(layout.PROXY_CONFIG)["kubeconfig.conf"]
                + f"\n    password: '{self.secret('a kubeconfig')}'\n",
            ),
        ):
            self.snapshot = with_field(self.snapshot, key, path, value)
        self.stamp = stamp_of(self.snapshot.objects[layout.PROXY_CONFIG])
        marks = {layout.CONFIG_STAMP: self.stamp}
        self.snapshot = with_field(
            self.snapshot, layout.PROXY_CONFIG, "metadata|annotations", marks
        )

    def _stored_config(self):
        def stored(where):
            scheduler = {
                "extraArgs": [{"name": self.name(), "value": self.secret(f"{where} extraArgs")}],
                "extraEnvs": [
                    {"name": self.variable(), "value": self.secret(f"{where} extraEnvs")}
                ],
            }
            return with_stored(self.snapshot, scheduler=scheduler)

        before = settings_of(stored("former"))
        self.snapshot = stored("stored")
        self.sent = hashlib.sha256(self.secret("a sent file").encode()).hexdigest()
        sent = {"cp2": {"/etc/kubernetes/files/tokens.csv": self.sent}}
        revision = Revision(1, "today", "me", "set", "", before, settings_of(self.snapshot), sent)
        self.snapshot = with_object(
            self.snapshot, layout.HISTORY, record(self.snapshot, revision).after
        )

    def _patches(self):
        main = "/spec/containers/0"
        steps = [
            {"op": "add", "path": f"{main}/command/-", "value": self._flags("a patch")[0]},
            {"op": "add", "path": f"{main}/command/-", "value": self.secret("a patch: a word")},
            {"op": "replace", "path": f"{main}/env/0/value", "value": self.secret("a patch: env")},
            {"op": "add", "path": f"{main}/env", "value": self._container("a JSON patch")["env"]},
        ]
        merge = {"spec": {"containers": [{"name": SCHEDULER, **self._container("a merge patch")}]}}
        path = f"{layout.PATCHES}/{SCHEDULER}+json.json"
        self.snapshot = with_file(self.snapshot, "cp2", path, json.dumps(steps))
        self.snapshot = replace(self.snapshot, patches={f"{SCHEDULER}.yaml": yamlio.dump(merge)})

    def _answers(self):
        """A program that complains may quote what it was given."""
        quoted = [secret for secret, place in self.secrets.items() if place.startswith(APISERVER)]
        self.complaint = f"cannot use {', '.join(map(json.dumps, quoted))}"
        proof = replace(
            self.snapshot.proofs[NEW],
            objections=(Objection("DryRun", self.complaint, fatal=False),),
        )
        self.snapshot = replace(self.snapshot, proofs={NEW: proof})

    def _node_and_lease(self):
        """As the API has them. Only `ApiWith` serves these two."""

        def foreign(kind):
            applied = json.dumps({self.name(): self.secret(f"{kind}: last-applied")})
            return {
                f"example.com/{self.name()}": self.secret(f"{kind}: an annotation"),
                "kubectl.kubernetes.io/last-applied-configuration": applied,
                f"kubehop.io/{self.name()}": self.secret(f"{kind}: an unknown annotation of ours"),
            }

        def url(place):
            login, query = self.secret(f"{place}: a login"), self.secret(f"{place}: a query")
            return f"://me:{login}@hooks.example/a?{self.name()}={query}"

        def message(place, limit):
            """It is too long, and the limit falls between a password and its `@`."""
            start = f"the hook failed: https{url(place)} password={self.secret(place)}"
            cut = f" https://me:{self.secret(f'{place}: a login where it is cut')}"
            return f"{start} {'.' * (limit - len(start + cut) - 1)}{cut}@hooks.example/"

        self.node = {
            "metadata": {
                "name": "w2",
                "annotations": {
                    **foreign("a Node"),
                    DEFERRED_MARK: f"{self.complaint[:300].rpartition(',')[0]} ".ljust(301, ".")
                    + message("a deferral", MAX_REASON - 301),
                    layout.SOCKET_ANNOTATION: f"tcp{url('a CRI socket')}",
                    CORDON_MARK: self.secret("the mark of a cordon"),
                },
            },
            "status": {"nodeInfo": {"kubeletVersion": "v1.31.4"}},
        }
        self.lease = {
            "metadata": {
                "annotations": {
                    **foreign("the Lease"),
                    "kubehop.io/process": self.secret("the Lease's process"),
                    "kubehop.io/step": message("the Lease's step", MAX_LINE),
                }
            },
            "spec": {
                "holderIdentity": "me@laptop (upgrade, run 0a1b2c)",
                "leaseDurationSeconds": 120,
                "acquireTime": NOW.isoformat(),
                "renewTime": NOW.isoformat(),
            },
        }


class ApiWith:
    """An API server with the planted Node and Lease. `written` has the body of each patch."""

    def __init__(self, planted):
        self._planted, self.written = planted, []

    async def list(self, path, item, **_):
        assert path == "/api/v1/nodes"
        return [msgspec.convert(self._planted.node, item)]

    async def find(self, path):
        assert "/leases/" in path
        return self._planted.lease

    async def patch(self, path, body):
        self.written.append(body)

    async def time(self):
        return NOW
