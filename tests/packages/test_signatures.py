"""Only what a repository's own settings vouch for gets into a node's cache of packages."""

from contextlib import nullcontext

import pytest

from kubehop.errors import RefusedError
from kubehop.model.cluster.packages import Package, Packages
from tests.packages.dnf5 import with_dnf5
from tests.packages.machines import NEW, OLD, SOURCES, Machine, installed_machine, republish

pytestmark = pytest.mark.real

CACHE = "/var/lib/kubehop/packages"
KUBELET = Package("kubelet", "1.32.3-2.1")
RPMS = Packages("dnf", NEW, (KUBELET,), "/usr/bin/kubelet")
UNSIGN = "rpmsign --delsign noarch/kubelet*"
NEW_KEY = "gpg --batch --passphrase '' --quick-generate-key other rsa2048 sign never"
SIGN_WITH_OTHER_KEY = (
    f"{NEW_KEY} && {UNSIGN} && rpmsign -D '_gpg_name other' --addsign noarch/kubelet*"
)
NOT_SIGNED = "Signature verification failed"


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    return {name: installed_machine(tmp_path_factory.mktemp(name), name) for name in SOURCES}


def copy_of(template, folder):
    return Machine(folder, [template.changes, *template.layers], template.manager.name)


@pytest.fixture
def apt(templates, tmp_path):
    return copy_of(templates["apt"], tmp_path)


@pytest.fixture
def dnf4(templates, tmp_path):
    return copy_of(templates["dnf"], tmp_path)


@pytest.fixture
def dnf5(templates, tmp_path):
    return with_dnf5(templates["dnf"], tmp_path)


def cached(node):
    return [name.partition("_")[0] for name in node.sh(f"ls -A {CACHE}").split()]


@pytest.mark.parametrize("change", [UNSIGN, SIGN_WITH_OTHER_KEY], ids=["unsigned", "other key"])
async def test_an_rpm_without_the_repositorys_signature_is_not_staged(dnf5, change):
    republish(dnf5, "1.32", change)
    with pytest.raises(RefusedError, match=NOT_SIGNED):
        await dnf5.manager.download(RPMS)
    assert cached(dnf5) == []


async def test_an_rpm_that_was_altered_after_it_was_signed_is_not_staged(dnf5):
    republish(dnf5, "1.32", "sed -i s/stand-in/tampered/ noarch/kubelet*")
    with pytest.raises(RefusedError, match=NOT_SIGNED):
        await dnf5.manager.download(RPMS)
    assert cached(dnf5) == []


async def test_the_key_that_the_repository_names_is_imported_and_nothing_installed(dnf5):
    before = dnf5.listed()
    dnf5.sh("rpm --erase --allmatches gpg-pubkey")
    await dnf5.manager.download(RPMS)
    assert (cached(dnf5), dnf5.listed(), dnf5.sh("cat /asked")) == (["kubelet"], before, "")


async def test_a_repository_that_asks_for_no_signature_needs_none(dnf5):
    republish(dnf5, "1.32", UNSIGN)
    dnf5.sh(f"sed -i 's/^gpgcheck=1/gpgcheck=0/' {SOURCES['dnf']}")
    await dnf5.manager.download(RPMS)
    assert cached(dnf5) == ["kubelet"]


async def test_an_rpm_that_an_older_kubehop_cached_is_not_trusted(dnf4):
    republish(dnf4, "1.32", UNSIGN)
    rpm = f"/mirror/*/*/v1.32/rpm/noarch/kubelet-{KUBELET.version}.*"
    dnf4.sh(f"mkdir -p {CACHE} && cp {rpm} {CACHE}/kubelet_{KUBELET.version}.rpm")
    with pytest.raises(RefusedError, match="dnf failed"):
        await dnf4.manager.job_inputs(RPMS)


async def test_a_refused_rpm_is_not_kept_along_with_the_next(dnf4):
    republish(dnf4, "1.31", UNSIGN)
    both = Packages("dnf", NEW, (KUBELET, Package("kubectl", KUBELET.version)), "")
    assert await dnf4.manager.keep_installed(both, OLD) == ["kubelet=1.31.4-1.1"]
    assert cached(dnf4) == ["kubectl"]


@pytest.mark.parametrize(
    ("option", "staged"), [("", []), ("allow-insecure=yes", []), ("trusted=yes", ["kubelet"])]
)
async def test_an_unsigned_list_of_debs_counts_only_if_the_source_trusts_it(apt, option, staged):
    apt.sh("cd /mirror/*/*/v1.32/deb && rm InRelease")
    apt.sh(f"sed -i 's/signed-by=/{option} &/' {SOURCES['apt']}")
    with nullcontext() if staged else pytest.raises(RefusedError, match="apt failed"):
        await apt.manager.download(Packages("apt", NEW, (KUBELET,), ""))
    assert cached(apt) == staged


async def test_a_refused_deb_is_not_kept_along_with_the_next(apt):
    apt.sh("for deb in /mirror/*/*/v1.31/deb/*/kubelet*; do printf x >>$deb; done")
    both = Packages("apt", NEW, (KUBELET, Package("kubectl", KUBELET.version)), "")
    assert await apt.manager.keep_installed(both, OLD) == ["kubelet=1.31.4-1.1"]
    assert cached(apt) == ["kubectl"]
