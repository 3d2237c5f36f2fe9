"""What the text of a kubeconfig says. Any other text says nothing."""

from contextlib import suppress
from typing import Literal

from kubehop import yamlio
from kubehop.errors import InputError
from kubehop.model.value import Document


def entries_in(kubeconfig: str, kind: Literal["cluster", "user"]) -> list[Document]:
    with suppress(InputError, TypeError, AttributeError):
        named = yamlio.load(kubeconfig, "a kubeconfig").get(f"{kind}s") or ()
        return [entry for each in named if isinstance(entry := each.get(kind), dict)]
    return []


def servers_in(kubeconfig: str) -> list[str]:
    return [str(each["server"]) for each in entries_in(kubeconfig, "cluster") if "server" in each]
