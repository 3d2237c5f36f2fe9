import json
from pathlib import Path

import pytest

from kubehop.host.mirror.client import Mirror
from kubehop.model.version import Version
from tests.cli.mirrors import (
    ASKED,
    INSTALLED,
    mirror_of,
    releases,  # noqa: F401
)
from tests.loopback import http_server

# ruff: noqa: F811

NODES = Path(__file__).parents[1] / "recorded/cluster-1.31.4/api/nodes.json"
KUBELET = "release/v1.32.3/bin/linux/amd64/kubelet"
FETCH = "fetch 1.32.3 --from 1.31.4 --out out --binaries"


@pytest.fixture
def source(tmp_path):
    return mirror_of(tmp_path / "source", ["1.31.4", "1.32.2", "1.32.3"], ["amd64", "arm64"])


def held(version, arch):
    return sorted(file.name for file in Path(f"out/release/v{version}/bin/linux/{arch}").iterdir())


def with_digests(names):
    return sorted([*names, *(f"{name}.sha256" for name in names)])


@pytest.mark.real
def test_a_route_with_its_images_and_then_from_the_folder_alone(kubehop, releases):
    mirror_of(Path("source"), ["1.31.4", "1.32.3", "1.33.4"], ["s390x"], releases)
    ran = kubehop("fetch 1.33 --from v1.31.4 --arch s390x --out out --binaries source")
    assert ran.code == 0, ran.err
    assert held("1.31.4", "s390x") == with_digests(INSTALLED)
    assert held("1.32.3", "s390x") == held("1.33.4", "s390x") == with_digests(INSTALLED + ASKED)
    assert Path("out/release/stable-1.32.txt").read_text() == "v1.32.3\n"
    images = Path("out/images.txt").read_text().split()
    assert {"registry.k8s.io/etcd:3.5.16-0", "registry.k8s.io/kube-proxy:v1.33.4"} <= set(images)
    assert images.count("registry.k8s.io/pause:3.10") == 1
    assert all(image in ran.out for image in images)
    again = kubehop("fetch 1.33 --from 1.31.4 --arch s390x --out again --binaries out -o json")
    assert again.json["versions"] == ["1.31.4", "1.32.3", "1.33.4"]


async def test_the_folder_is_a_mirror(source, tmp_path):
    wanted = Version(1, 32, 3), "arm64", "kubelet"
    saved = await Mirror(str(source)).save(*wanted, tmp_path / "out")
    assert await Mirror(str(tmp_path / "out")).fetch(*wanted) == saved


def test_a_node_list_gives_versions_and_architectures(kubehop, source):
    listed = json.loads(NODES.read_text())
    listed["items"][-1]["status"]["nodeInfo"]["architecture"] = "arm64"
    Path("nodes.json").write_text(json.dumps(listed), encoding="utf-16")
    assert kubehop("fetch 1.32.2 --nodes nodes.json --out out --binaries", source).code == 0
    assert held("1.32.2", "arm64") == with_digests(INSTALLED)
    assert held("1.32.2", "amd64") == with_digests(INSTALLED + ASKED)


def test_what_only_checks_need_may_be_missing(kubehop, source):
    (source / KUBELET).with_name("kube-scheduler").unlink()
    lacking, unlisted = kubehop(FETCH, source, "-o", "json").json["warnings"]
    assert "lacks kube-scheduler 1.32.3 amd64" in lacking
    assert "lacks the etcd, CoreDNS and pause images of 1.32.3" in unlisted


@pytest.mark.parametrize(
    ("spoil", "said"), [(Path.unlink, "does not exist"), (lambda f: f.write_text("x"), "damaged")]
)
def test_an_incomplete_release_is_not_offered(kubehop, source, spoil, said):
    spoil(source / KUBELET)
    ran = kubehop(FETCH, source)
    assert (ran.code, said in ran.err) == (3, True)
    assert not list(Path("out").glob("release/stable*"))
    assert not Path("out", KUBELET).exists()


@pytest.mark.parametrize(
    ("left", "ranges", "requests"),
    [
        (lambda data: data[:9], True, ["bytes=9-"]),
        (lambda data: data[:9], False, ["bytes=9-"]),
        (lambda _: b"other", True, ["bytes=5-", None]),
        (lambda _: b"x" * 999, True, ["bytes=999-", None]),
    ],
)
def test_a_second_run_downloads_only_the_rest(kubehop, source, monkeypatch, left, ranges, requests):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    downloads = []

    def answer(request):
        data, wanted = (source / request.path[1:]).read_bytes(), request.headers["Range"]
        if wanted == "bytes=0-0" or request.path.endswith(".sha256"):
            return 200, data
        downloads.append(wanted)
        if not (wanted and ranges):
            return 200, data
        return (206, rest) if (rest := data[int(wanted[6:-1]) :]) else (416, b"")

    kubehop(FETCH, source)
    whole = (source / KUBELET).read_bytes()
    Path("out", KUBELET).rename(f"out/{KUBELET}.part").write_bytes(left(whole))
    with http_server(answer) as port:
        assert kubehop(FETCH, f"http://127.0.0.1:{port}").code == 0
    assert downloads == requests
    assert Path("out", KUBELET).read_bytes() == whole


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("1.32 --from 1.31 --out out", 2, "needs the patch too"),
        ("1.32 --from 1.31.4 --nodes s.json --out out", 2, "Leave one out"),
        ("1.32 --arch arm64 --out out", 2, "goes with --from"),
        ("1.30 --from 1.31.4 --out out", 3, "downgrade"),
        ("1.32 --from 1.31.4 --arch ../x --out out", 3, "architecture '../x'"),
        ("1.32 --from 1.31.4 --out s.json", 3, "Cannot save"),
    ],
)
def test_mistakes(kubehop, source, line, code, said):
    ran = kubehop(f"fetch {line} --binaries", source)
    assert ran.code == code
    assert said in ran.err


def test_it_says_that_packages_are_not_fetched(kubehop, source):
    said = " ".join(kubehop(FETCH, source).out.split())
    assert "no debs or rpms" in said
    assert "--waive PackagedKubelet" in said
