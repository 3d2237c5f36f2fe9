import pytest

from kubehop.skew.policy import Headroom, headroom, too_old_for_kubeadm, violations
from tests.skew.clusters import cluster, v, with_node, with_static_pods


@pytest.mark.parametrize(
    ("server", "oldest"), [(24, 22), (25, 23), (26, 24), (27, 25), (28, 25), (29, 26), (37, 34)]
)
def test_the_oldest_kubelet_and_kube_proxy_that_each_minor_allows(server, oldest):
    control_plane, legal, too_old = f"1.{server}.0", f"1.{oldest}.0", f"1.{oldest - 1}.9"
    assert violations(cluster(control_plane, legal, proxy=legal)) == []
    assert "The kubelet on w1" in violations(cluster(control_plane, too_old))[0]
    assert violations(cluster(control_plane, proxy=too_old))[0].startswith(f"kube-proxy ({too_old}")


def test_a_newer_patch_is_not_newer():
    assert violations(cluster("1.31.4", "1.31.9", proxy="1.31.9")) == []


def test_kubelets_answer_to_the_oldest_and_the_newest_api_server():
    half = with_static_pods(cluster("1.30.3", "1.27.1"), "cp1", "1.31.4")
    assert violations(with_node(half, "cp1", kubelet="1.31.4")) == [
        "The kubelet on cp1 (1.31.4) is newer than the API server on cp2 (1.30.3).",
        "The kubelet on w1 (1.27.1) works with API servers up to 1.30, "
        "but the one on cp1 runs 1.31.4.",
    ]


def test_api_servers_may_be_one_minor_apart():
    assert violations(with_static_pods(cluster("1.30.3"), "cp1", "1.31.4")) == []
    [found] = violations(with_static_pods(cluster("1.30.3"), "cp1", "1.32.3"))
    assert found.startswith("The API server on cp2 (1.30.3)")


def test_controllers_answer_to_their_own_api_server():
    assert violations(with_node(cluster("1.31.4"), "cp1", scheduler="1.30.3")) == []
    wrong = with_node(cluster("1.31.4"), "cp1", controller_manager="1.32.3", scheduler="1.29.4")
    ahead, behind = violations(wrong)
    assert ahead.startswith("The controller-manager on cp1 (1.32.3) is newer")
    assert behind.startswith("The scheduler on cp1 (1.29.4) works with API servers up to 1.30")


def test_kube_proxy_answers_to_each_kubelet():
    assert violations(cluster("1.26.0", "1.27.0", proxy="1.24.3"))[-1] == (
        "kube-proxy (1.24.3) is over 2 minors from the kubelet on w1 (1.27.0)."
    )


def test_skew_is_not_fine_when_no_api_server_is_known():
    blind = with_static_pods(with_static_pods(cluster("1.31.4"), "cp1", None), "cp2", None)
    assert "cannot be judged" in violations(blind)[0]


def test_headroom_names_the_limiting_workers():
    found = headroom(cluster("1.31.4", "1.29.4", "1.31.4", "1.29.9"))
    assert found == Headroom(v("1.32"), ("w1", "w3"))
    assert headroom(cluster("1.31.4")) == Headroom(None, ())


def test_old_kubeadm_objects_to_kubelets_that_kubernetes_allows():
    assert too_old_for_kubeadm(cluster("1.24.3", "1.22.1", "1.23.6", "1.24.3"), v("1.25.3")) == (
        "w2",
    )
    assert too_old_for_kubeadm(cluster("1.27.1", "1.26.1"), v("1.28")) == ("w1",)
    assert too_old_for_kubeadm(cluster("1.28.1", "1.26.1"), v("1.29")) == ()
