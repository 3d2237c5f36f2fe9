"""Saved plans and reports of `reconcile`, with a cluster in memory."""

from pathlib import Path

import pytest

from tests.memory import access

SETTINGS = "settings: {scheduler.extraArgs.v: 2}\nskips: [addon/coredns]\n"
LATER = (
    "version: 1.32.3\nsettings: {scheduler.extraArgs.v: 2, kubelet.singleProcessOOMKill: true}\n"
)


@pytest.fixture
def reconcile(kubehop, cluster):
    def run(text, options):
        Path("c.yaml").write_text(text)
        return kubehop(f"reconcile c.yaml {options} --binaries {access.mirror_folder().name}")

    return run


def changes(cluster):
    """Planning may put binaries in a node's cache, to ask them."""
    return [change for change in cluster.changes if ": stage " not in change]


@pytest.mark.parametrize("text", [SETTINGS, f"{SETTINGS}version: 1.32.3\n", LATER])
def test_a_previewed_plan_runs_and_is_reported(reconcile, cluster, text):
    previewed = reconcile(text, "--preview --out p.json --markdown p.md")
    assert (previewed.code, changes(cluster)) == (1, []), previewed.err
    assert "# kubehop reconcile: ready" in Path("p.md").read_text()

    ran = reconcile(text, "--plan p.json --yes --markdown r.md")
    assert ran.code == 0, ran.err
    assert "Restarted static pods on cp1." in ran.out
    assert "# kubehop reconcile: done" in Path("r.md").read_text()
    assert reconcile(text, "--plan p.json --preview").code == 0


@pytest.mark.parametrize(
    ("saved", "text", "options", "news"),
    [
        (SETTINGS, SETTINGS.replace("v: 2", "v: 3"), "", "--v = 3"),
        (SETTINGS, SETTINGS.replace("coredns", "kube-proxy"), "", "stored skips become"),
        (SETTINGS, f"{SETTINGS}version: 1.32.3\n", "", "1.32.3: a swap"),
        (SETTINGS, SETTINGS, "--no-backup", "no backup"),
        (LATER, LATER.replace("true", "false"), "", "after the upgrade: kubelet.singleProcess"),
        (LATER, LATER, "--no-backup", "no backup"),
        (LATER, LATER, "--skip-phases backup", "the upgrade skips backup"),
    ],
)
def test_more_than_the_saved_plan_is_refused(reconcile, cluster, saved, text, options, news):
    reconcile(saved, "--preview --out p.json")
    ran = reconcile(text, f"--plan p.json --yes {options}")
    assert (ran.code, changes(cluster)) == (3, []), ran.err
    assert news in " ".join(ran.err.split())


def test_a_saved_plan_holds_no_secret_that_waits_for_the_upgrade(reconcile):
    text = LATER.replace("scheduler.extraArgs.v: 2", "scheduler.extraEnvs.DB: swordfish")
    reconcile(text, "--preview --out p.json --html p.html")
    assert "scheduler.extraEnvs.DB" in Path("p.json").read_text()
    assert "swordfish" not in Path("p.json").read_text() + Path("p.html").read_text()
    assert "All of this is within" in reconcile(text, "--plan p.json --preview").out


def test_the_report_names_the_skips_and_what_waits_for_the_upgrade(reconcile):
    reconcile(f"{LATER}skips: [addon/coredns]", "--preview --markdown p.md")
    page = Path("p.md").read_text()
    assert "the stored skips become: addon/coredns" in page
    assert "kubelet.singleProcessOOMKill = true" in page
    assert "forecast" not in page


def test_another_command_for_a_pool_goes_beyond_the_saved_plan(reconcile):
    pool = "{name: a, selector: kubernetes.io/hostname=w1, policy: external, replace: ./one.sh}"
    text = f"version: 1.32.3\npools: [{pool}]"
    reconcile(text, "--preview --out p.json")
    assert "All of this is within" in reconcile(text, "--preview --plan p.json").out
    ran = reconcile(text.replace("one.sh", "two.sh"), "--plan p.json --yes")
    assert (ran.code, "the pool a: replace" in ran.err) == (3, True)


def test_watching_takes_no_saved_plan(reconcile):
    ran = reconcile(SETTINGS, "--watch --yes --out p.json")
    assert (ran.code, "takes no option" in ran.err) == (2, True)
