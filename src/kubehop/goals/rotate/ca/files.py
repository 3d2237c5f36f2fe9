"""A node's certificates, keys and kubeconfigs, as one stage wants them.

Files are recognised by their content, so those that were made by hand follow too.
"""

import base64
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from cryptography import x509

from kubehop.facts.kubeconfigs import entries_in
from kubehop.goals.rotate import pki
from kubehop.goals.rotate.kubeconfigs import edited
from kubehop.model.value import Document

_CERTIFICATE, _KEY = "client-certificate-data", "client-key-data"
_AUTHORITY = "certificate-authority-data"


class Trust(NamedTuple):
    """The two sides of one CA, at one stage."""

    signer: pki.Authority
    other: pki.Authority
    trusts_other: bool
    bridged: str = ""
    """The path of a serving certificate that clients of the other side can verify too."""

    @property
    def ours(self) -> tuple[x509.Certificate, x509.Certificate]:
        return self.signer.certificate, self.other.certificate

    @property
    def trusted(self) -> Sequence[x509.Certificate]:
        """The signer comes first, since kubeadm pairs the first one with the key."""
        return self.ours if self.trusts_other else self.ours[:1]


def with_trust(text: str, trusts: Sequence[Trust]) -> str:
    """Return a bundle with our CAs as they are to be trusted. Any others in it stay."""
    present = wanted = pki.certificates_in(text)
    for trust in trusts:
        if places := [at for at, each in enumerate(wanted) if each in trust.ours]:
            rest = [each for each in wanted if each not in trust.ours]
            wanted = [*rest[: places[0]], *trust.trusted, *rest[places[0] :]]
    return text if wanted == present else pki.as_pem(wanted)


def kubeconfig_with_trust(text: str, trusts: Sequence[Trust]) -> str:
    return edited(text, lambda cluster: _edit_cluster(cluster, trusts))


def wanted_texts(
    texts: Mapping[str, str], trusts: Sequence[Trust], now: datetime
) -> dict[str, str]:
    """Return each file's text. One that needs no change keeps its bytes."""
    issuer = _Issuer(texts, trusts, now)
    wanted = {path: issuer.with_certificates(path, text) for path, text in texts.items()}
    return {path: issuer.with_keys(path, text) for path, text in wanted.items()}


class _Issuer:
    """Reissues certificates, and remembers which key takes the place of which."""

    def __init__(self, texts: Mapping[str, str], trusts: Sequence[Trust], now: datetime) -> None:
        self._trusts, self._now = trusts, now
        holders = [*texts.values(), *_embedded_keys(texts)]
        self._keys = {pki.public_pem(key): key for text in holders for key in pki.keys_in(text)}
        self._new_keys = {pki.public_pem(each.other.key): each.signer.key for each in trusts}
        self._reissued: dict[x509.Certificate, x509.Certificate] = {}

    def with_certificates(self, path: str, text: str) -> str:
        if _may_be_kubeconfig(path, text):
            return edited(text, lambda each: _edit_cluster(each, self._trusts), self._edit_user)
        chain = pki.certificates_in(text)
        if not chain or not (trust := self._issuer_of(chain[0])):
            return with_trust(text, self._trusts)
        wanted = [self._current(chain[0], trust), *self._rest_of(chain, trust, path)]
        keys = "".join(map(pki.private_pem, pki.keys_in(text)))
        return text if wanted == chain else pki.as_pem(wanted) + keys

    def with_keys(self, path: str, text: str) -> str:
        """Put in the new keys. They are known only once all certificates are reissued."""
        if _may_be_kubeconfig(path, text):
            return edited(text, user=self._edit_key)
        for block in pki.BLOCK.finditer(text):
            for key in pki.keys_in(block[0]):
                new = self._new_keys.get(pki.public_pem(key), key)
                if new.public_key() != key.public_key():
                    text = text.replace(block[0], pki.private_pem(new))
        return text

    def _edit_user(self, user: Document) -> None:
        certificate = _decoded(user.get(_CERTIFICATE) or "")
        if (new := self.with_certificates("", certificate)) != certificate:
            user[_CERTIFICATE] = _encoded(new)

    def _edit_key(self, user: Document) -> None:
        key = _decoded(user.get(_KEY) or "")
        if (new := self.with_keys("", key)) != key:
            user[_KEY] = _encoded(new)

    def _issuer_of(self, certificate: x509.Certificate) -> Trust | None:
        for trust in self._trusts:
            is_signed = any(pki.is_signed_by(certificate, each) for each in trust.ours)
            if is_signed and certificate not in trust.ours:
                return trust
        return None

    def _current(self, leaf: x509.Certificate, trust: Trust) -> x509.Certificate:
        """Return the leaf, or its successor. One whose key is elsewhere is not this node's."""
        is_valid = leaf.not_valid_after_utc > self._now
        public = pki.public_pem_of(leaf)
        if public not in self._keys or (is_valid and pki.is_signed_by(leaf, trust.ours[0])):
            return leaf
        if leaf not in self._reissued:
            if public not in self._new_keys:
                self._new_keys[public] = pki.key_like(self._keys[public])
            key = self._new_keys[public]
            self._reissued[leaf] = pki.reissued(leaf, key, trust.signer, self._now)
        return self._reissued[leaf]

    def _rest_of(
        self, chain: Sequence[x509.Certificate], trust: Trust, path: str
    ) -> list[x509.Certificate]:
        """Return what follows a leaf in its file. A bridge is our CA, signed by the other."""
        signer = trust.signer
        if not path or path != trust.bridged:
            publics = set(map(pki.public_pem_of, trust.ours))
            return [each for each in chain[1:] if pki.public_pem_of(each) not in publics]
        bridges = [each for each in chain[1:] if each.subject == signer.certificate.subject]
        return bridges or [pki.reissued(signer.certificate, signer.key, trust.other, self._now)]


def _may_be_kubeconfig(path: str, text: str) -> bool:
    """Any file without PEM is tried as one. What a kubeconfig embeds has no path."""
    return bool(path) and not pki.BLOCK.search(text)


def _embedded_keys(texts: Mapping[str, str]) -> list[str]:
    keys: list[str] = []
    for path, text in texts.items():
        for user in entries_in(text, "user") if _may_be_kubeconfig(path, text) else ():
            with suppress(ValueError, TypeError):
                keys.append(_decoded(user.get(_KEY) or ""))
    return keys


def _edit_cluster(cluster: Document, trusts: Sequence[Trust]) -> None:
    if _AUTHORITY in cluster:
        present = _decoded(cluster[_AUTHORITY])
        if (wanted := with_trust(present, trusts)) != present:
            cluster[_AUTHORITY] = _encoded(wanted)


def _decoded(data: str) -> str:
    return base64.b64decode(data).decode()


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
