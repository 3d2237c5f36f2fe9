"""The issuer of service account tokens, which an upgrade must not change unasked."""

from collections.abc import Iterator, Sequence

from kubehop.diff.shapes.container import flag_values
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.model.layout import APISERVER
from kubehop.model.planning import checks
from kubehop.model.planning.finding import Finding
from kubehop.model.planning.plan import Hop

_FLAG = "--service-account-issuer"


def check_token_issuer(snapshot: Snapshot, hops: Sequence[Hop]) -> Iterator[Finding]:
    """Block where the same issuers come in another order. kubeadm sorted them before 1.35.1."""
    for hop in hops:
        orders = {
            (tuple(flag_values(change.old)), tuple(flag_values(change.new)))
            for diff in hop.diffs
            for change in diff.changes
            if diff.target == APISERVER and change.path[-1] == _FLAG
        }
        for old, new in sorted(orders):
            if sorted(old) == sorted(new) and old[:1] != new[:1]:
                yield checks.TOKEN_ISSUER.blocker(
                    APISERVER,
                    f"From {hop.version}, new tokens would name {new[0]} as their issuer, and no "
                    f"longer {old[0]}. Services that trust only the old one would refuse them.",
                    f"In kubeadm-config, list {old[0]} first among the values of {_FLAG[2:]}.",
                    hop=hop.version,
                )
