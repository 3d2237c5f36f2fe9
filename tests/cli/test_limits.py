from pathlib import Path

import pytest

PLAN = "upgrade plan 1.32.3 --snapshot s.json"


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [
        ("--max-unavailable", "0", "not a count"),
        ("--max-unavailable", "gpu=1", "no pool 'gpu'"),
        ("--max-failures", "few", "not a count"),
        ("--window", "22:00-04:00", "not a window"),
        ("--window", "22:00-04:00 Mars/Base", "no known time zone"),
        ("--window", "Caturday 22:00-25:00 UTC", "wrong day or time"),
        ("--gate-condition", "deployment/nfs", "path in the API"),
        ("--drain-estimate", "99999999999h", "over a week"),
        ("--gate-timeout", "soon", "not a duration"),
    ],
)
def test_a_bad_limit_is_explained(kubehop, option, value, said):
    ran = kubehop(PLAN, option, value)
    assert ran.code == 2
    assert said in " ".join(ran.err.split())


def test_the_estimate_follows_the_limits_and_says_what_it_rests_on(kubehop):
    Path("c.yaml").write_text("pools: [{name: all, selector: '', max_unavailable: 2}]\n")
    Path("kubehop.yaml").write_text("max-failures: 2\ngate: 'true'\nno-canary: true\n")
    ran = kubehop(PLAN, "--cluster", "c.yaml", "--max-unavailable=2,all=2", "--gate", "[ -e a,b ]")
    assert "2 workers at a time. That rests on allowances" in " ".join(ran.out.split())


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [("--run", "echo \udce9", "not UTF-8"), ("--script", "large.sh", "over 256 KiB")],
)
def test_a_command_that_cannot_be_sent_is_refused_at_once(kubehop, option, value, said):
    Path("large.sh").write_text("true\n" * 2**16)
    ran = kubehop("nodes roll", option, value)
    assert ran.code == 2
    assert said in " ".join(ran.err.split())
