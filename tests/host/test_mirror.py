import asyncio
import base64
import hashlib
from urllib.parse import urlsplit

import pytest

from kubehop.errors import InputError, RefusedError, UnreachableError
from kubehop.host.mirror.client import Mirror
from kubehop.model.version import Version
from tests.loopback import free_ports, http_server

KUBEADM = (Version(1, 32, 3), "arm64", "kubeadm")
PATH = "release/v1.32.3/bin/linux/arm64/kubeadm"
DIGEST = hashlib.sha256(b"binary").hexdigest()
LOGIN = "Basic " + base64.b64encode(b"me:s3cret").decode()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / PATH).parent.mkdir(parents=True)
    (tmp_path / PATH).write_bytes(b"binary")
    (tmp_path / f"{PATH}.sha256").write_text(DIGEST)
    return tmp_path


@pytest.fixture
def downloads():
    return []


@pytest.fixture
def server(folder, downloads):
    """Wants a password, and redirects every request once."""

    def answer(request):
        path = urlsplit(request.path).path
        if request.headers["Authorization"] != LOGIN:
            return 401, b""
        if not path.startswith("/moved/"):
            return 302, b"", ("Location", f"/moved{path}")
        file = folder / path.removeprefix("/moved/")
        if file.is_dir():
            links = (f'<a href="{entry.name}/">{entry.name}/</a>' for entry in file.iterdir())
            return 200, "".join(links).encode()
        if "Range" not in request.headers:
            downloads.append(file.name)
        return (200, file.read_bytes()) if file.exists() else (404, b"")

    with http_server(answer) as port:
        yield f"http://me:s3cret@127.0.0.1:{port}"


@pytest.fixture(params=["folder", "server"])
async def mirror(request, folder, server):
    async with Mirror(server if request.param == "server" else str(folder)) as opened:
        yield opened


@pytest.mark.parametrize("text", [DIGEST, f"{DIGEST}  kubeadm\n", f"\ufeff{DIGEST.upper()}\r\n"])
async def test_fetch(mirror, folder, text):
    (folder / f"{PATH}.sha256").write_text(text)
    assert await mirror.digest(*KUBEADM) == DIGEST
    assert (await mirror.fetch(*KUBEADM)).read_bytes() == b"binary"


async def test_a_download_happens_once_and_is_removed(server, downloads):
    async with Mirror(f"{server}/") as mirror:
        assert mirror.url(*KUBEADM) == f"{server}/{PATH}"
        (file,) = set(await asyncio.gather(*(mirror.fetch(*KUBEADM) for _ in range(3))))
    assert downloads == ["kubeadm.sha256", "kubeadm"]
    assert not file.parent.exists()


async def test_a_folder_has_no_url_and_keeps_its_files(folder):
    async with Mirror(str(folder)) as mirror:
        assert (mirror.url(*KUBEADM), await mirror.fetch(*KUBEADM)) == (None, folder / PATH)
    assert (folder / PATH).exists()


@pytest.mark.parametrize("missing", [PATH, f"{PATH}.sha256"])
async def test_what_is_missing_is_named_without_the_password(mirror, folder, missing):
    (folder / missing).unlink()
    with pytest.raises(
        RefusedError, match=f"{missing} (does not exist|is not available)"
    ) as caught:
        await mirror.digest(*KUBEADM)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(("text", "message"), [("0" * 64, "damaged"), ("<html>", "no SHA-256")])
async def test_a_wrong_digest(mirror, folder, text, message):
    (folder / f"{PATH}.sha256").write_text(text)
    with pytest.raises(RefusedError, match=message):
        await mirror.fetch(*KUBEADM)


async def test_newest(mirror, folder):
    for name in ("v1.32.10", "v1.32.11-rc.0", "v1.33.12"):
        (folder / "release" / name).mkdir()
    assert await mirror.newest(Version(1, 32)) == Version(1, 32, 10)
    (folder / "release/stable-1.32.txt").write_text("v1.32.3\n")
    assert await mirror.newest(Version(1, 32)) == Version(1, 32, 3)
    with pytest.raises(RefusedError, match="exact version"):
        await mirror.newest(Version(1, 3))


async def test_an_unreachable_mirror_is_reached_through_the_proxy(server, monkeypatch):
    location = f"http://me:s3cret@127.0.0.1:{free_ports(1)[0]}"
    async with Mirror(location) as mirror:
        with pytest.raises(UnreachableError, match=r"Cannot download http://127\.0\.0\.1"):
            await mirror.digest(*KUBEADM)
    monkeypatch.setenv("no_proxy", "fd00::/8,10.0.0.0/8")
    monkeypatch.setenv("http_proxy", server)
    async with Mirror("http://me:s3cret@mirror.invalid") as mirror:
        assert await mirror.digest(*KUBEADM) == DIGEST
    monkeypatch.setenv("http_proxy", "ftp://127.0.0.1")
    async with Mirror("http://mirror.invalid") as mirror:
        with pytest.raises(InputError, match="proxy variable is malformed"):
            await mirror.digest(*KUBEADM)


@pytest.mark.parametrize("location", ["no/such/folder", "ftp://127.0.0.1", "http://[", "https://"])
def test_a_bad_location(location):
    with pytest.raises(InputError, match="--binaries"):
        Mirror(location)


async def test_an_architecture_cannot_leave_the_mirror(mirror):
    with pytest.raises(RefusedError, match="architecture"):
        await mirror.fetch(Version(1, 32, 3), "../linux/arm64", "kubeadm")
