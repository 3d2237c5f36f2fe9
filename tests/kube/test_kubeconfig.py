import pytest

from kubehop.errors import InputError
from kubehop.kube.client import connect
from kubehop.kube.connection.kubeconfig import read_kubeconfig
from tests.real_api import write_kubeconfig

CLUSTER = {"server": "https://127.0.0.1:1"}


def test_files_merge_with_the_first_winning_and_paths_from_their_own_file(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "empty").touch()
    first = "users: [{name: test, user: {client-key: my.key}}]\r\ncontexts:\r\n"
    (tmp_path / "sub/first").write_text(first, encoding="utf-16")
    write_kubeconfig(tmp_path / "second", CLUSTER | {"certificate-authority": "ca"}, {"token": "x"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", "absent:empty::sub/first:second")
    access = read_kubeconfig(None, None)
    assert (access.user.client_key, access.user.token) == (f"{tmp_path}/sub/my.key", None)
    assert access.cluster.certificate_authority == f"{tmp_path}/ca"


def test_no_kubeconfig_means_no_server(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    with pytest.raises(InputError, match=r"no kubeconfig at .*\.kube/config"):
        read_kubeconfig(None, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("kind: Pod", "not a kubeconfig"),
        ("s3cret", "malformed"),
        ("users: s3cret", "users is malformed"),
        ("users: [s3cret", "line 2"),
        ("contexts: [{name: a}]", "no current context.*'a'"),
        ("current-context: b\ncontexts: [{name: a}]", "no context 'b'; it has 'a'"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: c}}]", "no cluster 'c'"),
    ],
)
def test_a_broken_file(tmp_path, text, message):
    (tmp_path / "config").write_text(text)
    with pytest.raises(InputError, match=message) as caught:
        read_kubeconfig(tmp_path / "config", None)
    assert "s3cret" not in str(caught.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("cluster", "user", "message"),
    [
        ({"server": ""}, {}, "not a usable URL"),
        ({"server": "https://me:s3cret@127.0.0.1:port"}, {}, "not a usable URL"),
        ({"certificate-authority-data": "s3cret"}, {}, "base64"),
        ({"certificate-authority-data": "YWJj"}, {}, "not a PEM"),
        ({"certificate-authority": "absent"}, {}, "Cannot read"),
        ({"proxy-url": "ftp://me:s3cret@127.0.0.1"}, {}, "proxy"),
        ({}, {"client-certificate-data": "YWJj"}, "not a pair"),
        ({}, {"token": "s3cret\nmore"}, "not plain ASCII"),
        ({}, {"exec": {"command": "./absent", "apiVersion": "v1"}}, "cannot be run"),
    ],
)
async def test_a_broken_entry(tmp_path, cluster, user, message):
    path = write_kubeconfig(tmp_path / "config", CLUSTER | cluster, user)
    with pytest.raises(InputError, match=message) as caught:
        await connect(path, None).__aenter__()
    assert "s3cret" not in str(caught.value)
