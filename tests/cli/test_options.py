from pathlib import Path

import pytest

NODES = Path(__file__).parents[1] / "recorded/cluster-1.31.4/api/nodes.json"
PLAN = "upgrade plan 1.32.3 --snapshot s.json"


@pytest.mark.parametrize(
    "line",
    [
        "-o json --workers hold upgrade route 1.32.3",
        "upgrade --output=json --yes route --workers hold 1.32.3",
        "-y upgrade route 1.32.3 --workers=hold -o json",
    ],
)
def test_options_stand_anywhere(kubehop, line):
    assert [step["kind"] for step in kubehop(line, "--nodes", NODES).json["steps"]] == [
        "control-plane"
    ]


@pytest.mark.parametrize("line", ["-u upgrade diff", "upgrade --unified diff"])
def test_a_commands_own_switch_may_stand_before_it(kubehop, line):
    assert kubehop(f"{line} 1.31.4 --snapshot s.json") == (0, "", "")


def test_the_file_is_named_and_flags_outrank_it(kubehop):
    Path("kubehop.yaml").write_text("workers: hold\noutput: json\nyes: true\nsshUser: admin\n")
    ran = kubehop("upgrade route 1.32.3 --nodes", NODES)
    assert "Loaded options from kubehop.yaml." in ran.err
    assert ran.json["held"]
    assert not kubehop("upgrade route 1.32.3 --workers all --nodes", NODES).json["held"]


def test_every_mistake_in_the_file_has_its_line(kubehop):
    Path("kubehop.yaml").write_text("# Ours\nskip-phase: addon\nworkers: some\n")
    ran = kubehop("upgrade phases")
    assert (ran.code, ran.out) == (2, "")
    assert "line 2: there is no option 'skip-phase'. Did you mean skip-phases?" in ran.err
    assert "line 3: workers:" in ran.err


def test_the_plan_says_who_asked_for_each_skip(kubehop):
    Path("kubehop.yaml").write_text("skip-phases: backup/etcd\n")
    Path("up.yaml").write_text(
        "apiVersion: kubeadm.k8s.io/v1beta4\nkind: UpgradeConfiguration\n"
        "apply:\n  skipPhases: [addon/coredns]\n"
    )
    out = kubehop(PLAN, "--upgrade-config", "up.yaml", "--skip-phases", "control-plane/certs").out
    assert "backup/etcd, by kubehop.yaml" in out
    assert "addon/coredns, by up.yaml" in out
    assert "control-plane/certs, by --skip-phases\n    Certificates are not renewed." in out
    assert "update configmap/coredns" not in out


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("upgarde", 2, "upgrade"),
        ("upgrade plan", 2, "--help"),
        ("upgrade apply", 2, "Give a version"),
        ("upgrade plan latest --snapshot s.json", 2, "latest"),
        ("upgrade plan 1.32.3 --snapshot none.json", 2, "Cannot read none.json"),
        ("upgrade plan 1.31.4 --snapshot s.json --out no/plan.json", 2, "Cannot write"),
        (f"{PLAN} --force", 2, "--force"),
        (f"{PLAN} --waive all", 2, "Name each check"),
        (f"{PLAN} --waive ImagePull=w1", 2, "Write --waive ImagePull."),
        (f"{PLAN} --skip-phases addons/proxy", 2, "Did you mean addon/kube-proxy?"),
        (f"{PLAN} --addon coredns=mine", 2, "=foreign"),
        (f"{PLAN} --selector a:b", 2, "not a label selector"),
        (f"{PLAN} --patches none", 2, "not a folder"),
        (f"{PLAN} --config none.yaml", 2, "Cannot read none.yaml"),
        ("upgrade plan 1.33 --snapshot s.json", 3, "not taken for 1.33"),
        ("upgrade plan 1.30.3 --snapshot s.json", 3, "1.30.3"),
    ],
)
def test_a_mistake_gets_one_message(kubehop, line, code, said):
    ran = kubehop(line)
    assert ran.code == code
    assert ran.err.startswith("kubehop: ")
    assert said in ran.err


def test_a_patch_that_kubeadm_would_ignore_is_an_error(kubehop):
    Path("patches").mkdir()
    Path("patches/etcd.yml").write_text("metadata: {}\n")
    ran = kubehop(PLAN, "--patches", "patches")
    assert ran.code == 2
    assert "kubeadm would ignore patches/etcd.yml" in ran.err
