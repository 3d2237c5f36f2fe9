"""Two issuers, of which kubeadm writes the user's first one first only from 1.35.1."""

import pytest

from tests.checks.issuers import STOCK, with_issuers
from tests.plan.example import NEW, planned

OUTSIDE = "https://oidc.example.org"


def findings(snapshot):
    return [each for each in planned(snapshot).findings if each.check == "TokenIssuer"]


def test_another_first_issuer_blocks():
    [found] = findings(with_issuers([STOCK, OUTSIDE], [OUTSIDE, STOCK]))
    assert (found.severity, found.hop) == ("blocker", NEW)
    assert f"would name {OUTSIDE}" in found.message
    assert f"list {STOCK} first" in found.fix


@pytest.mark.parametrize("after", [[STOCK, OUTSIDE, "c"], [STOCK, "c", OUTSIDE]])
def test_the_order_of_the_others_does_not_matter(after):
    assert findings(with_issuers([STOCK, OUTSIDE, "c"], after)) == []
