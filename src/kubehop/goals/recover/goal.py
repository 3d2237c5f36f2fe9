"""Recover etcd. One job on the survivor does all of it, so a kill leaves nothing half done."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from kubehop.concurrently import concurrently
from kubehop.diff.manifest_flags import with_flags
from kubehop.engine.goal import Goal, Planned
from kubehop.facts.endpoints import etcd_data_folder, etcd_wal_folder
from kubehop.facts.membership import member_on, members_of, serving
from kubehop.goals.recover.planning import Evidence, plan_recovery, survivor_in
from kubehop.model import layout
from kubehop.model.cluster.machine import NO_SPACE
from kubehop.model.cluster.snapshot import Node, Snapshot
from kubehop.model.layout import ETCD, STATIC_PODS
from kubehop.model.planning.steps import Action, Swap, Write
from kubehop.model.records import Checkpoint
from kubehop.observe.access import Access
from kubehop.observe.cluster import no_workers
from kubehop.observe.nodes import etcd_clients
from kubehop.observe.outage.cluster import observe_despite_outage
from kubehop.observe.outage.signs_of_life import answering
from kubehop.plan.state import digest
from kubehop.steps.context import Run
from kubehop.steps.node_files import run_to_end
from kubehop.steps.swaps.inputs import swap_inputs


@dataclass(frozen=True)
class RecoverEtcd(Goal[Planned]):
    survivor: str
    waivers: tuple[str, ...] = ()

    name = "etcd-recover"
    purpose = "etcd recover"
    works_without_api = True
    plans_own_backups = True  # The job copies the data on the node.

    async def observe(self, access: Access) -> Snapshot:
        # Without --control-plane, the survivor is the likeliest way in.
        leads = access.leads or (self.survivor,)
        return await observe_despite_outage(replace(access, leads=leads), no_workers)

    async def plan(self, access: Access, snapshot: Snapshot, _: Checkpoint | None) -> Planned:
        node = survivor_in(snapshot, self.survivor)
        evidence = await _evidence(access, snapshot, node)
        return Planned(snapshot, plan_recovery(snapshot, node, evidence, self.waivers))

    async def perform(self, _: Planned, run: Run, action: Action) -> str:
        node, path = run.nodes[action.node], layout.path_of(ETCD)
        assert node.machine
        manifest, data = node.machine.files[path], etcd_data_folder(node)
        forced = with_flags(manifest.text, ETCD, {"--force-new-cluster": "true"})
        write = Write(path, forced, digest(forced), manifest.digest)
        copy = f"{data}/kubehop-recover-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        inputs = swap_inputs(node, Swap(node.name, node.kubelet, (write,), restart=STATIC_PODS))
        inputs |= {"data-dir": data or "", "copy": copy}
        inputs["wal-dir"] = etcd_wal_folder(node.document(ETCD) or {}) or ""
        for side in ("old", "new"):  # A full etcd can be defragmented only once it has quorum.
            probe = str(inputs[f"probes/{side}-{ETCD}"])
            inputs[f"probes/{side}-{ETCD}"] = probe.replace(
                "/health", f"/health?exclude={NO_SPACE}"
            )
        await run_to_end(run, run.access.host(node), "recover etcd", "recover", inputs)
        return f"etcd has quorum again. Its data from before is in {copy}"


async def _evidence(access: Access, snapshot: Snapshot, survivor: Node) -> Evidence:
    members = members_of(snapshot)
    nodes = [n for n in serving(snapshot.control_planes) if n == survivor or member_on(n, members)]
    positions = await concurrently(etcd_clients(access.host(n), n)[0].position() for n in nodes)
    revisions = {node.name: revision for node, (revision, _) in zip(nodes, positions, strict=True)}
    read = {member_on(node, members) for node in snapshot.control_planes if node.machine}
    unread, witness = [each for each in members if each not in read], access.host(survivor)
    answers = await concurrently(answering(witness, each.address, each) for each in unread)
    return Evidence(revisions, {each.id: on for each, on in zip(unread, answers, strict=True)})
