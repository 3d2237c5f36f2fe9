"""Which rotation the spec asks for next."""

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
    if not (rotation := rotation_of(snapshot)):
        done, stored = requests_done(snapshot), str(snapshot.cluster_configuration.get(ENDPOINT))
        endpoint = asked["endpoint"]
        is_stored = leads_to(stored, endpoint) or leads_to(f"{stored}:6443", endpoint)
        done["endpoint"] = endpoint if is_stored else ""
        due = (subject for subject, text in asked.items() if text not in ("", done.get(subject)))
        return next((_goal(subject, asked[subject], spec, waivers) for subject in due), None)
    if not rotation.request:
        return None
    abort = rotation.aborted or asked[rotation.subject] != rotation.request
    return _goal(rotation.subject, rotation.request, spec, waivers, abort)


def _requests(spec: Spec) -> dict[str, str]:
    endpoint = spec.settings.get(ENDPOINT)
    return {
        "ca": spec.rotate.ca,
        "endpoint": read_endpoint(str(endpoint)) if endpoint else "",
        "encryption-key": spec.rotate.encryption_key,
        "service-account-key": spec.rotate.service_account_key,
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
