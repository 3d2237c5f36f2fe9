"""The recorded cluster in memory, for `kubehop config` to work on through its command line.

The real kubeadm renders every file. Only the machines and the API are stood in for.
"""

import asyncio
import copy
import hashlib
import subprocess
import tempfile
from contextlib import asynccontextmanager
from functools import cache
from types import SimpleNamespace

from msgspec import convert
from msgspec.structs import replace

from kubehop import yamlio
from kubehop.cli.invocation import Invocation
from kubehop.errors import RefusedError
from kubehop.host.scripts import pack, script, unpack
from kubehop.host.transport import Result
from kubehop.model import layout
from kubehop.model.cluster.environment import HostEnvironment, Image
from kubehop.model.layout import KUBELET, STATIC_PODS
from kubehop.model.planning.steps import Roll, Swap, Update, unfold
from kubehop.observe.access import Access
from kubehop.observe.renders import Renderer
from kubehop.plan.upgrade.images import needed_images
from kubehop.steps import objects
from tests.plan import example
from tests.plan.example import OLD, node_of, with_file, with_machine, with_manifest, with_object
from tests.real_kubeadm import AS_A_NODE

PLANES = ("cp1", "cp2")
NODES = (*PLANES, "w1", "w2")
CLUSTER = layout.KUBEADM_CONFIG, "ClusterConfiguration"
KUBELETS = layout.SHARED_KUBELET_CONFIG, "kubelet"


class Killed(BaseException):
    """As after kill -9, nothing that handles errors runs."""


@cache
def rendered(kubeadm, what, inputs):
    with tempfile.TemporaryDirectory() as scratch:
        sandbox = ["unshare", "--mount", "--net", "sh", "-c", AS_A_NODE, "sh", scratch]
        command = [*sandbox, "-c", script("kubeadm/render"), "render", kubeadm, what, "inactive"]
        result = subprocess.run(command, input=inputs, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return unpack(result.stdout)


def digest(text):
    return "absent" if text is None else hashlib.sha256(text.encode()).hexdigest()


class Api:
    server = "https://10.77.0.1:6443"

    def __init__(self, bench):
        self.bench = bench

    def key(self, path):
        return next(key for key in self.bench.now.objects if layout.api_path(key) == path)

    def briefly(self):
        return self

    async def find(self, path):
        objects = self.bench.now.objects
        return next((objects[key] for key in objects if layout.api_path(key) == path), None)

    async def patch(self, path, body):
        await self.replace(path, await self.get(path) | body)

    async def get(self, path):
        if path.endswith("/proxy/configz"):
            return {"kubeletconfig": self.bench.document(path.split("/")[-3], KUBELET)}
        if "/pods/" in path:
            part, _, node = path.rpartition("/")[2].rpartition("-")
            return self.bench.document(node, part)
        return copy.deepcopy(self.bench.now.objects[self.key(path)])

    async def list(self, path, kind):
        assert path == "/api/v1/nodes"
        return [convert({"metadata": {"name": name}}, kind) for name in NODES]

    async def replace(self, path, body):
        self.bench.now = with_object(self.bench.now, self.key(path), body)

    async def ensure(self, _, body):
        self.bench.now = with_object(self.bench.now, f"configmap/{body['metadata']['name']}", body)

    async def delete(self, path):
        self.bench.now = example.without(self.bench.now, self.key(path))


class Bench:
    def __init__(self, monkeypatch, kubeadm):
        self.now = replace(example.cluster(*NODES), renders={}, proofs={}, surroundings=None)
        self.now = replace(self.now, obstacles=(), usage=None)
        self.kill_after = self.fail_at = None
        """The number of steps after which the next run is killed, or its next step fails."""
        self.at_lock = None
        """Called as the next run takes the lock."""
        self.dead_registry = self.empty_registry = "none"
        self.files, self.kept = {}, {}
        """Sent files by node and path, and what they replaced by node and digest."""
        self.pulls, self.steps, self.backups = [], [], []
        self._stand_in(monkeypatch, kubeadm)
        self._reset()

    def document(self, node, target):
        return node_of(self.now, node).document(target)

    def flag(self, part, name):
        """Its value on each control-plane node."""
        commands = (self.document(n, part)["spec"]["containers"][0]["command"] for n in PLANES)
        return [dict(word.partition("=")[::2] for word in each).get(name) for each in commands]

    def kubelets(self, field):
        return [self.document(node, KUBELET).get(field) for node in NODES]

    def image(self, key):
        return self.now.objects[key]["spec"]["template"]["spec"]["containers"][0]["image"]

    def edit(self, node, target, change):
        document = copy.deepcopy(self.document(node, target))
        change(document)
        self._write(node, layout.path_of(target), yamlio.dump(document))

    def edit_config_map(self, place, fields):
        key, entry = place
        config_map = self.now.objects[key]
        text = yamlio.dump(yamlio.load(config_map["data"][entry], key) | fields)
        self.now = with_object(self.now, key, config_map | {"data": {entry: text}})

    def add_flag(self, node, part, flag):
        self.edit(node, part, lambda pod: pod["spec"]["containers"][0]["command"].append(flag))

    def _reset(self):
        """Every file as this machine's kubeadm writes it, with no hand edit."""
        render = asyncio.run(Renderer(self._access(print), self.now, OLD).everything())
        for node, files in render.files.items():
            for target, made in files.items():
                self._write(node, layout.path_of(target), made.plain)
        for key in (layout.COREDNS, layout.PROXY):
            status = {"status": self.now.objects[key]["status"]}
            workload = yamlio.load(render.objects[key].plain, key) | status
            self.now = with_object(self.now, key, workload)

    def _write(self, node, path, text):
        if part := next((part for part in STATIC_PODS if layout.path_of(part) == path), None):
            self.now = with_manifest(self.now, node, part, text)
        elif text is not None:
            self.now = with_file(self.now, node, path, text)
        else:
            machine = node_of(self.now, node).machine
            files = {name: file for name, file in machine.files.items() if name != path}
            self.now = example.with_node(self.now, node, machine=replace(machine, files=files))

    def _swap(self, step):
        for write in step.writes:
            assert write.expected in (None, digest(node_of(self.now, step.node).text(write.path)))
            self._write(step.node, write.path, write.text)
        for send in step.sends:
            old = self.files.pop((step.node, send.path), None)
            self.kept[step.node, digest(old)] = old
            if send.digest != "absent":
                self.files[step.node, send.path] = send.text or self.kept[step.node, send.digest]
        for name, hosts in step.reissue.items():
            old = node_of(self.now, step.node).machine.certificates[name]
            new = {name: replace(old, names=hosts)}
            self.now = with_machine(self.now, step.node, certificates=new)

    async def _run_steps(self, run, steps, _=None):
        doing = [step for step in unfold(steps) if isinstance(step, Swap | Update)]
        for done, step in enumerate(doing):
            if done == self.fail_at:
                self.fail_at = None
                raise RefusedError("The node was rolled back.")
            if done == self.kill_after:
                break
            if isinstance(step, Swap):
                self._swap(step)
            else:
                await objects.write(run.access.api, step.key, step.before, step.after)
            self.steps.append(step)
            run.ledger.start("", step).finish()
        assert not any(isinstance(step, Roll) and step.drain for step in unfold(steps))
        if self.kill_after is not None:
            self.kill_after = None
            raise Killed

    async def _back_up(self, *_):
        self.backups.append(len(self.steps))

    async def _observe(self, _=None, visit=lambda _: True, **__):
        nodes = (
            node if node.control_plane or visit(node) else replace(node, machine=None)
            for node in self.now.nodes
        )
        return replace(self.now, nodes=tuple(nodes))

    async def _surroundings(self, _, snapshot, plan):
        images = {
            node: tuple(
                Image(name, hop, "absent", "its registry does not have it")
                for name, hop in needed.items()
                if name.startswith(self.empty_registry)
            )
            for node, needed in needed_images(snapshot, plan.hops).items()
        }
        return HostEnvironment(images=images)

    def _access(self, listener):
        def host(name, _):
            async def run(text, *args, stdin=b"", **_):
                if text != script("kubeadm/pull"):
                    return Result(0, b"", "")
                self.pulls.append((name, set(args[2:]), stdin.decode(), len(self.steps)))
                dead = any(image.startswith(self.dead_registry) for image in args[2:])
                return Result(int(dead), b"", "connection refused" if dead else "")

            return SimpleNamespace(name=name, run=run)

        async def find(*_):
            return "/usr/bin/kubeadm"

        async def why_unusable():
            return ""

        transport = SimpleNamespace(host=host, works_without_api=True, why_unusable=why_unusable)
        access = Access(Api(self), transport, None, listener)
        access.cache = SimpleNamespace(find=find)
        return access

    def _stand_in(self, monkeypatch, kubeadm):
        async def render(_, __, what, config, patches, ___):
            files = {"config.yaml": config} | {f"patches/{n}": t for n, t in patches.items()}
            return rendered(kubeadm, what, pack(files))

        async def file_digests(host, paths):
            return {path: digest(self.files.get((host.name, path))) for path in paths}

        async def nothing(*_):
            return ()

        async def as_it_is(_, snapshot, __):
            return snapshot

        @asynccontextmanager
        async def running(run, *_):
            run.take_lock = nothing
            meanwhile, self.at_lock = self.at_lock, None
            if meanwhile:
                meanwhile()
            yield

        def read_api(_):
            return self._observe(visit=lambda _: False)

        stand_ins = {
            "observe.renders": {"render": render},
            "cli.commands.config": {"read_api": read_api},
            "cli.settings_requests": {"read_api": read_api},
            "queries.status": {"observe_despite_outage": self._observe, "live_run": nothing},
            "queries.drift": {"observe": self._observe},
            "engine.goal": {"observe": self._observe},
            "engine.runner": {"back_up": self._back_up},
            "engine.converge": {
                **dict.fromkeys(("await_turn", "tidy_up"), nothing),
                **dict.fromkeys(("finish_repairs", "undo_leftovers"), nothing),
                "running": running,
                "run_steps": self._run_steps,
            },
            "goals.settings.planning": {
                "observe": self._observe,
                "read_api": read_api,
                "file_digests": file_digests,
                "with_workloads": as_it_is,
                "read_verdicts": nothing,
                "read_host_environment": self._surroundings,
            },
        }
        for module, names in stand_ins.items():
            for name, stand_in in names.items():
                monkeypatch.setattr(f"kubehop.{module}.{name}", stand_in)
        monkeypatch.setattr(
            Invocation,
            "on_cluster",
            lambda run, work: asyncio.run(work(self._access(run.progress))),
        )
