"""Which rotation the spec asks for next."""

from dataclasses import replace
from functools import partial

from kubehop.checks.rotation import check_rotation
from kubehop.engine.approval import require_unblocked
from kubehop.facts.rotation import requests_done, rotation_of
from kubehop.goals.rotate.ca.goal import RotateAuthorities
from kubehop.goals.rotate.ca.scheme import Authorities
from kubehop.goals.rotate.encryption.scheme import EncryptionKey
from kubehop.goals.rotate.endpoint.addresses import leads_to, read_endpoint
from kubehop.goals.rotate.endpoint.scheme import KEY as ENDPOINT
from kubehop.goals.rotate.endpoint.scheme import Endpoint
from kubehop.goals.rotate.goal import Rotate
from kubehop.goals.rotate.tokens.scheme import ServiceAccountKey
from kubehop.model.cluster.snapshot import Snapshot
from kubehop.operator.spec import Spec


def next_rotation(snapshot: Snapshot, spec: Spec, waivers: tuple[str, ...]) -> Rotate | None:
    """An open one comes first. One that the command line has begun is left to it."""
    asked = _requests(spec)
    if (rotation := rotation_of(snapshot)) and rotation.request:
        goal = partial(_goal, rotation.subject, rotation.request, spec, waivers)
        if not rotation.aborted and asked[rotation.subject] == rotation.request:
            return goal()
        back = goal(abort=True)
        return replace(back, abort=not back.point_of_no_return(snapshot, rotation))
    if not (subject := _first_due(snapshot, asked)):
        return None
    require_unblocked(check_rotation(snapshot))
    return _goal(subject, asked[subject], spec, waivers)


def _first_due(snapshot: Snapshot, asked: dict[str, str]) -> str:
    done, stored = requests_done(snapshot), str(snapshot.cluster_configuration.get(ENDPOINT))
    endpoint = asked["endpoint"]
    done["endpoint"] = endpoint if leads_to(stored, endpoint, default_port=6443) else ""
    return next((each for each, text in asked.items() if text not in ("", done.get(each))), "")


def _requests(spec: Spec) -> dict[str, str]:
    endpoint = spec.settings.get(ENDPOINT)
    return {
        "ca": spec.rotate.ca,
        "encryption-key": spec.rotate.encryption_key,
        "service-account-key": spec.rotate.service_account_key,
        # Last, since it stays due where the API servers' own port is meant and is not 6443.
        "endpoint": read_endpoint(str(endpoint)) if endpoint else "",
    }


def _goal(
    subject: str, request: str, spec: Spec, waivers: tuple[str, ...], abort: bool = False
) -> Rotate:
    if subject == "ca":
        own = spec.rotate
        scheme = Authorities() if abort else Authorities(tuple(own.authorities), own.same_key)
        return RotateAuthorities(scheme, waivers, abort, not own.no_pause, request)
    schemes = {
        "endpoint": Endpoint(request),
        "encryption-key": EncryptionKey(),
        "service-account-key": ServiceAccountKey(),
    }
    return Rotate(schemes[subject], waivers, abort, request=request)
