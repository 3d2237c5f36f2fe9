import pytest

from kubehop.errors import InputError
from kubehop.model.planning.request import Request, Skip
from kubehop.plan.phases import Selection, canonical
from tests.plan.example import NEW


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("addons/proxy", "addon/kube-proxy"),
        ("etcd", "(backup|control-plane)/etcd"),
        ("coredns", "addon/coredns"),
        ("control-plane/kube-apiserver", "control-plane/apiserver"),
        ("prefligth", "preflight"),
    ],
)
def test_an_unknown_name_gets_a_suggestion(typed, meant):
    with pytest.raises(InputError, match=rf"Did you mean {meant}\?"):
        canonical(typed)


def test_spellings():
    assert canonical(" Addon/ ") == canonical("addon/all") == "addon"


def test_only_phases_outranks_a_stored_skip_but_not_a_flag():
    request = Request(NEW, only=("addon",), skips=(Skip("addon/coredns", "a flag"),))
    selection = Selection(request, stored=["addon", "backup/etcd"])
    assert selection.runs("addon/kube-proxy")
    assert selection.runs("backup/files")
    askers = [selection.asked_by(leaf) for leaf in ("addon/coredns", "backup/etcd", "node/drain")]
    assert askers == ["a flag", "the cluster", "--only-phases"]
