"""The copies of the CAs that the API hands to pods, to joining nodes and to its extensions."""

from collections.abc import Callable, Mapping
from functools import partial

from cryptography import x509

from kubehop.goals.rotate import pki
from kubehop.goals.rotate.ca.files import Trust, kubeconfig_with_trust, with_trust
from kubehop.goals.rotate.kubeconfigs import edit_entries
from kubehop.model import layout
from kubehop.model.text import listed
from kubehop.model.value import Document
from kubehop.steps.context import Run

EXTENSIONS = layout.api_path("configmap/extension-apiserver-authentication")
_PUBLISH_SECONDS = 600


async def publish(run: Run, trusts: Mapping[str, Trust]) -> None:
    """Edit the copies that nothing else would, and wait for those of the controller-manager."""
    api, each = run.access.api, list(trusts.values())
    # The API servers only ever add to this one.
    entries = ("client-ca-file", "requestheader-client-ca-file")
    await edit_entries(api, EXTENSIONS, partial(with_trust, trusts=each), *entries)
    if not (trust := trusts.get("ca")):
        return
    edit = partial(kubeconfig_with_trust, trusts=each)
    await edit_entries(api, layout.CLUSTER_INFO, edit, "kubeconfig")

    def is_current(held: set[x509.Certificate]) -> bool:
        ours = held & set(trust.ours)
        return not ours or ours == set(trust.trusted)  # --root-ca-file may name other CAs alone.

    await await_root_ca(run, is_current)


async def await_root_ca(run: Run, is_current: Callable[[set[x509.Certificate]], bool]) -> None:
    """Wait until the copy that pods mount is current in every namespace."""

    async def pending() -> str | None:
        named = "metadata.name=kube-root-ca.crt"
        behind = [
            copy["metadata"]["namespace"]
            for copy in await run.access.api.list(
                "/api/v1/configmaps", Document, fieldSelector=named
            )
            if not is_current(set(pki.certificates_in((copy.get("data") or {}).get("ca.crt", ""))))
        ]
        return f"kube-root-ca.crt in {listed(behind)}" if behind else None

    await run.wait("", pending, _PUBLISH_SECONDS)
