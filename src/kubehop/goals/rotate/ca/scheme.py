"""Trust both CAs, sign with the new one, and distrust the old. Or only extend a CA's life."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from msgspec.structs import replace

from kubehop.errors import InputError
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.ca.checks import check_authority, check_kept_pods, read_authority
from kubehop.goals.rotate.ca.tasks import FILES, Pose, Tasks, names_in
from kubehop.goals.rotate.keys import Keys
from kubehop.goals.rotate.scheme import Scheme, Stage, Turn, sides
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import ETCD
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.records import Rotation
from kubehop.observe.access import Access

AuthorityName = Literal["cluster", "front-proxy", "etcd"]
_AFTER_TRUST = "Now add the new CA to every client outside the cluster, beside the old one."
_AFTER_SIGN = "Now replace each certificate of the old CA that is used outside the cluster."


@dataclass(frozen=True)
class Authorities(Scheme):
    names: tuple[AuthorityName, ...] = ()
    """With none, all that the cluster has."""
    same_key: bool = False
    save_login: Callable[[Access], Awaitable[None]] | None = None
    """Called whenever admin.conf has changed."""

    subject = "ca"

    @property
    def reaches_workers(self) -> bool:
        return not self.names or "cluster" in self.names

    async def choose(self, access: Access, snapshot: Snapshot) -> dict[str, str]:
        stacked = any(node.document(ETCD) for node in snapshot.control_planes)
        names = [n for n in FILES if n in self.names or (not self.names and (stacked or n != ETCD))]
        if ETCD in names and not stacked:
            raise InputError("etcd is external, and kubehop never changes it. Leave that CA out.")
        facts = {"authorities": ",".join(names)} | ({"sameKey": "true"} if self.same_key else {})
        machines = [node.machine for node in snapshot.control_planes if node.machine]
        for name in names:
            own = (machine.certificates.get(FILES[name]) for machine in machines)
            if any(each and each.expires < snapshot.taken for each in own):
                facts["expired"] = "true"
                facts |= {"revives": "true"} if name != "front-proxy" and self.same_key else {}
        return facts

    def require_same(self, rotation: Rotation) -> None:
        names, same_key = names_in(rotation), "sameKey" in rotation.facts
        if (self.names and set(self.names) != set(names)) or (self.same_key and not same_key):
            options = f"--authority {','.join(names)}{' --same-key' if same_key else ''}"
            raise InputError(f"The open rotation began with {options}. Finish or abort that one.")

    async def make_keys(self, turn: Turn) -> Keys:
        run, keys = turn.run, {}
        for name in names_in(turn.rotation):
            folder, file = run.snapshot.certificates_dir, FILES[name]
            old = await read_authority(run.access, run.control_planes[0], folder, file)
            new = pki.successor(old, datetime.now(UTC), "sameKey" in turn.rotation.facts)
            for side, (certificate, key) in (("old", old), ("new", new)):
                keys[f"{side}/{name}.pem"] = pki.as_pem([certificate]) + pki.private_pem(key)
            if name == "cluster":
                both = pki.as_pem([old.certificate, new.certificate])
                turn.rotation = replace(turn.rotation, authorities=both)
        return keys

    def stages(self, snapshot: Snapshot, rotation: Rotation) -> list[Stage]:
        tasks = Tasks(snapshot, rotation, self.save_login)
        leaving, coming = sides(rotation)
        end = Pose(coming, trusts_both=False)
        if "sameKey" in rotation.facts:
            text = f"put the {coming} certificate of {tasks.title} in place"
            extend = [
                *tasks.workers(text, end),
                *tasks.control_plane(text, end),
                tasks.publish(end),
            ]
            late = [
                *tasks.workers("on workers that were down, do the same", end),
                tasks.publish(end),
                *tasks.pods(),
            ]
            return [
                *([Stage("revive", tasks.revival(end), mends=True)] if tasks.revives else []),
                Stage("extend", [*extend, *tasks.pods(), *tasks.login()]),
                Stage("finish", [*extend, *tasks.login()] if rotation.aborted else late),
            ]

        both, text = Pose(leaving, trusts_both=True), f"trust a successor of {tasks.title} too"
        trust = [*tasks.control_plane(text, both), *tasks.workers(text, both), tasks.publish(both)]
        both, text = Pose(coming, trusts_both=True), f"get certificates from the {coming} CA"
        sign = [*tasks.control_plane(text, both), *tasks.workers(text, both)]
        text = f"distrust the {leaving} CA"
        distrust = [*tasks.workers(text, end), *tasks.control_plane(text, end), tasks.publish(end)]
        return [
            Stage("trust", [*trust, *tasks.pods(), *tasks.login()], _AFTER_TRUST),
            Stage("sign", [*sign, *tasks.login()], _AFTER_SIGN),
            Stage("distrust", [*tasks.before_distrust(), *distrust, *tasks.login()]),
        ]

    async def check(
        self, access: Access, snapshot: Snapshot, rotation: Rotation, is_last: bool
    ) -> list[Finding]:
        facts, findings = rotation.facts, []
        if "prepare" not in rotation.finished:
            for name in names_in(rotation):
                checking = check_authority(access, snapshot, FILES[name], "sameKey" in facts)
                findings += [each async for each in checking]
        if rotation.aborted and "expired" in facts:
            message, fix = "The old certificate has expired.", "Finish without --abort."
            findings.append(checks.CANNOT_ROTATE.blocker("--abort", message, fix))
        if "cluster" not in names_in(rotation) or snapshot.outage or rotation.aborted:
            return findings
        ends_trust = "sameKey" not in facts
        since = datetime.fromisoformat(facts.get("trustedAt") or snapshot.taken.isoformat())
        findings += await check_kept_pods(access, since, blocks=is_last and ends_trust)
        has_a_way_in = access.transport.works_without_api or access.api.session.has_only_a_token
        if ends_trust and not has_a_way_in and not self.save_login:
            message = "Its certificate will end with the old CA, and SSH is not in use."
            fix = "Pass --write-kubeconfig FILE."
            findings.append(checks.CANNOT_ROTATE.blocker("your kubeconfig", message, fix))
        return findings
