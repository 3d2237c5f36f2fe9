"""The stages of a CA's rotation, on files that real kubeadm has made."""

import itertools
from datetime import UTC, datetime, timedelta

import pytest

from kubehop.goals.rotate import pki
from tests.rotate.authority import PKI, SERVED, authorities, connections, login_in, posed

pytestmark = pytest.mark.real
FORWARD = (("old", True), ("new", True), ("new", False))


@pytest.fixture(scope="module")
def sides(files):
    return authorities(files)


@pytest.fixture(scope="module")
def states(files, sides):
    """The files before the first stage, and after each."""
    return list(itertools.accumulate(FORWARD, lambda now, p: posed(now, sides, *p), initial=files))


def test_a_node_works_with_one_that_is_a_stage_ahead_or_behind(states):
    for earlier, later in itertools.pairwise(states):
        assert all(connections(earlier, later).values())
        assert all(connections(later, earlier).values())


def test_at_the_end_nothing_of_the_old_ca_is_accepted(states):
    assert not any(connections(states[1], states[3]).values())
    old, new = (
        {pki.public_pem(k) for t in s.values() for k in pki.keys_in(t)} for s in states[::3]
    )
    assert old & new == {pki.public_pem(pki.keys_in(states[0][f"{PKI}/sa.key"])[0])}


def test_a_kubeconfig_that_knows_only_the_old_ca_works_until_the_last_stage(states):
    assert [connections(states[0], each)["admin"] for each in states] == [True] * 3 + [False]


def test_a_stage_changes_nothing_the_second_time(states, sides):
    for state, pose in zip(states[1:], FORWARD, strict=True):
        assert posed(state, sides, *pose) == state


def test_a_node_that_was_down_goes_straight_to_the_end(states, sides):
    late = posed(states[0], sides, *FORWARD[-1])
    assert all(connections(late, states[3]).values())


def test_an_abort_leads_back_stage_by_stage(states, sides):
    signed_back = posed(states[2], sides, "old", True)
    end = posed(signed_back, sides, "old", False)
    for one, other in ((states[2], signed_back), (signed_back, end), (end, states[0])):
        assert all(connections(one, other).values())
        assert all(connections(other, one).values())
    assert not any(connections(states[2], end).values())
    assert end[f"{PKI}/ca.key"] == states[0][f"{PKI}/ca.key"]


def test_new_certificates_keep_their_subjects_names_and_uses(states):
    for path in (SERVED, f"{PKI}/etcd/peer.crt", f"{PKI}/front-proxy-client.crt"):
        [old], [new] = (pki.certificates_in(state[path]) for state in states[::3])
        uses = [
            [e for e in each.extensions if "Identifier" not in repr(e.oid)] for each in (old, new)
        ]
        assert (old.subject, uses[0]) == (new.subject, uses[1])
        assert old.issuer != new.issuer


def test_other_cas_in_a_bundle_stay_and_windows_line_ends_are_read(files, sides):
    other = files[f"{PKI}/front-proxy-ca.crt"]
    bundle = f"# Ours, and a partner's\n{files[f'{PKI}/ca.crt']}{other}".replace("\n", "\r\n")
    end = posed({"/bundle.pem": bundle}, {"ca": sides["ca"]}, "new", False)
    assert end["/bundle.pem"] == pki.as_pem([sides["ca"]["new"].certificate]) + other


def test_the_same_key_changes_no_leaf_and_no_client(files):
    sides = authorities(files, same_key=True)
    end = posed(files, sides, "new", False)
    assert all(connections(files, end).values())
    assert all(connections(end, files).values())
    assert (end[SERVED], end[f"{PKI}/ca.key"]) == (files[SERVED], files[f"{PKI}/ca.key"])
    trusted, _ = login_in(end["/etc/kubernetes/admin.conf"])
    assert pki.certificates_in(trusted) == [sides["ca"]["new"].certificate]


def test_the_same_key_also_replaces_leaves_that_have_expired(files):
    later = datetime.now(UTC) + timedelta(days=400)
    end = posed(files, authorities(files, same_key=True), "new", False, later)
    assert pki.certificates_in(end[SERVED])[0].not_valid_after_utc > later
