"""Progress says which step is in hand, and how long the run may still take."""

from kubehop.model.events import Event
from kubehop.report.run.progress import Progress

EVENTS = [
    Event("", "reading the cluster"),
    Event("cp1", "stopping", "working", "control-plane", 3, 14, 530),
    Event("cp1", "waiting for etcd", "working", "control-plane", 3, 14, 520),
    Event("cp1", "waiting for etcd", "working", "kubelet", 4, 15, 20),
]


def test_a_plain_log_has_a_line_for_each_step(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    with Progress() as progress:
        for event in EVENTS:
            progress(event)
    assert [line.split(maxsplit=1)[1] for line in capsys.readouterr().err.splitlines()] == [
        "reading the cluster",
        "step 3 of 14 (control-plane), about 9 min left",
        "cp1: stopping",
        "cp1: waiting for etcd",
        "step 4 of 15 (kubelet), under a minute left",
    ]


def test_a_terminal_has_the_step_above_the_live_lines(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with Progress() as progress:
        progress(EVENTS[1])
        progress._live.refresh()
    screen = capsys.readouterr().err
    assert screen.index("step 3 of 14 (control-plane), about 9 min") < screen.index("cp1: stopping")
