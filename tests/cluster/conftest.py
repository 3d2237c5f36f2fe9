"""One cluster of three control-plane nodes and two workers, shared by the files here.

Each file passes alone and in any order. `lab` is healthy, but may have been upgraded and
edited. A file that needs a new cluster overrides it. In the order of their names, the files need
one boot.
"""

from contextlib import ExitStack

import pytest

from kubehop.lab.cluster import Spec
from tests.real_cluster import booted

SPEC = Spec("1.31.4", upgrade_to=["1.32.3"], second_address=True)


class SharedLab:
    """Boots the cluster when it is first needed, and again only if it no longer fits."""

    def __init__(self, stack):
        self._stack, self._lab = stack, None
        self._is_changed = self._is_spent = False

    def get(self, *, new, will_change):
        if self._is_spent or (new and self._is_changed):
            self._stack.close()
            self._lab.down(SPEC.site)  # Also where KUBEHOP_KEEP_LAB has kept it.
            self._lab, self._is_changed, self._is_spent = None, False, False
        self._lab = self._lab or self._stack.enter_context(booted(SPEC))
        self._is_changed |= will_change
        return self._lab

    def spend(self):
        """Give the next file a new cluster."""
        self._is_spent = True


@pytest.fixture(scope="session")
def shared_lab():
    with ExitStack() as stack:
        yield SharedLab(stack)


@pytest.fixture(scope="module")
def lab(shared_lab):
    return shared_lab.get(new=False, will_change=True)
