import pytest

from kubehop.goals.certs.planning import plan_renewal
from kubehop.plan.certificates import served_names, to_reissue, unlisted_names
from tests.plan.example import cluster, node_of

NODE = node_of(cluster(), "cp1")
SERVED = set(served_names(NODE, "apiserver"))


def listing(*names):
    return cluster().cluster_configuration | {"apiServer": {"certSANs": list(names)}}


@pytest.mark.parametrize(
    ("old", "new", "pending", "wanted"),
    [
        ([], ["API.example", "2001:DB8:0::1"], False, SERVED | {"api.example", "2001:db8::1"}),
        (["10.77.0.1"], [], False, SERVED - {"10.77.0.1"}),
        (["a.example"], ["a.example"], True, SERVED | {"a.example"}),
        (["a.example"], ["a.example"], False, None),
        (["a.example", "b.example"], ["b.example", "a.example"], False, None),
        ([], ["CP1"], False, None),
        (["cp1"], [], False, None),
    ],
)
def test_to_reissue(old, new, pending, wanted):
    expected = {"apiserver": tuple(sorted(wanted))} if wanted else {}
    assert to_reissue(NODE, listing(*old), listing(*new), pending) == expected


def test_a_name_that_was_there_before_it_was_listed_stays_when_the_listing_goes():
    both = listing("10.77.0.1", "new.example")
    by_hand = unlisted_names(NODE, [listing()], both)
    assert by_hand == {"apiserver": ("10.77.0.1",)}
    assert to_reissue(NODE, both, listing(), False, by_hand) == {}


def test_an_etcd_name_reissues_only_that_certificate():
    new = listing() | {"etcd": {"local": {"peerCertSANs": ["peer.example"]}}}
    assert list(to_reissue(NODE, listing(), new, False)) == ["etcd-peer"]


def test_a_renewal_restarts_each_control_plane_node_and_writes_no_file():
    plan = plan_renewal(cluster(), waivers=())
    [hop] = plan.hops
    assert sorted(swap.node for swap in hop.steps) == ["cp1", "cp2", "cp3"]
    assert all(swap.renew and swap.restart and not swap.writes for swap in hop.steps)
    assert not plan.blockers
