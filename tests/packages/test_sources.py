import pytest

from kubehop.host.installers.answers import quotable
from kubehop.host.installers.sources import switched
from kubehop.model.version import Version

NEW = Version.parse("1.32.3")
LIST = "/etc/apt/sources.list.d/kubernetes.list"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (LIST, "deb [signed-by=/k/k8s-1.31.gpg] https://pkgs.k8s.io/core:/stable:/v{}/deb/ /\n"),
        (LIST, "# was 1.31\r\ndeb https://me:p1.31@10.1.31.4/mirror-{} / # since 1.31\r\n"),
        (LIST, "deb https://m.example/k8s/v1.30/ /\ndeb https://m.example/k8s/v{}/ /"),
        (LIST, "deb https://m.example/apt v{} main\n"),
        (
            "/etc/apt/sources.list",
            "deb https://m.example/addons:/cri-o:/stable:/v1.31/deb/ /\n"
            "deb https://m.example/other/1.31 /\n"
            "deb https://m.example/core/stable/v{}/deb/ /\n",
        ),
        (
            "/etc/apt/sources.list.d/all.sources",
            "Types: deb\nURIs: https://m.example/k8s/v1.32/\nSuites: /\nEnabled: no\n\n"
            "Types: deb\nURIs: https://m.example/k8s/v{}/\nSuites: /\nSigned-By: /k/1.31.gpg\n",
        ),
        (
            "/etc/yum.repos.d/kubernetes.repo",
            "[cri-o]\nbaseurl=https://m.example/cri-o/v1.31/rpm/\n"
            "[kubernetes]\nbaseurl=https://m.example/v{0}/rpm/\nexclude=kubelet kubeadm\n"
            "gpgkey=https://m.example/v{0}/rpm/repodata/repomd.xml.key\n",
        ),
    ],
)
def test_only_the_minor_of_kubernetes_own_repository_changes(path, text):
    assert switched({path: text.format("1.31")}, NEW) == {path: text.format("1.32")}


@pytest.mark.parametrize(
    "text",
    [
        "deb https://m.example/kubernetes all main\n",
        "deb https://apt.kubernetes.io/ kubernetes-xenial main\n",
        "deb https://m.example/k8s/v1.31/ /\ndeb https://m.example/k8s/v1.32/ /\n",
        "#deb https://m.example/k8s/v1.31/ /\n",
    ],
)
def test_a_source_that_needs_no_switch_or_has_no_minor_stays(text):
    assert switched({LIST: text}, NEW) == {}


def test_an_error_loses_whatever_in_a_url_could_be_a_secret():
    said = "E: Failed to fetch https://me:pw@m.example/t0ken/v1.32/InRelease?key=1  401"
    assert quotable(said) == "E: Failed to fetch https://m.example/...  401"
