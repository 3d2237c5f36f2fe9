"""A closed pipe, a full disk and a hang-up, each met by a real process."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kubehop.files.saved import load_plan

PLAN = "upgrade plan 1.32.3 --snapshot s.json"

# `upgrade apply` as it is, but for the engine: one step that ends when the test says so.
ONE_STEP = """
import asyncio, sys
from pathlib import Path
from kubehop.steps.context import Run
from kubehop.cli import main
from kubehop.cli import converging
from kubehop.engine.converge import Outcome
from kubehop.engine.goal import Planned
from kubehop.files.saved import load_snapshot
from kubehop.goals.upgrade.planning import plan_offline

async def converge(access, goal, approve, limits, interrupt, keeps):
    snapshot = load_snapshot(Path("s.json"))
    planned = Planned(snapshot, await plan_offline(snapshot, goal.request))
    assert await approve(planned)
    run = Run(access, snapshot, limits, goal.request.waives)
    interrupt.attach(run.stop)
    with open("begun", "w"):
        pass
    ticks = 0
    while ticks < 10:
        ticks += Path("finish").exists()
        access.done("w2", f"tick {ticks} {asyncio.get_running_loop().time()}")
        await asyncio.sleep(0.05)
    Path("finished").touch()
    run.pause_if_asked()
    return Outcome(planned, run.ledger)

converging.converge = converge
sys.exit(main("upgrade apply 1.32.3 --yes --markdown run.md".split()))
"""
KUBECONFIG = """
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://never-asked.invalid"}}]
users: [{name: u, user: {token: t}}]
"""


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def run(line, **streams):
    command = [sys.executable, "-m", "kubehop", *line.split()]
    return subprocess.run(command, text=True, **{"stderr": subprocess.PIPE} | streams)


@pytest.fixture
def start(kubehop):
    """Starts the one-step run, and returns once its step is in hand."""
    Path("no-kubeconfig").write_text(KUBECONFIG)
    started = []

    def start(*wrapper, begins=True, **streams):
        if begins:
            os.mkfifo("begun")
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        started.append(
            subprocess.Popen([*wrapper, sys.executable, "-c", ONE_STEP], **quiet | streams)
        )
        if begins:
            subprocess.run(["cat", "begun"], timeout=120, check=True)
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def finish(process):
    Path("finish").touch()
    return process.wait(60)


def assert_paused(process, reason):
    assert finish(process) == 4
    assert Path("finished").exists()
    assert reason in Path("run.md").read_text()


@pytest.mark.parametrize("output", ["text", "json"])
def test_a_plan_is_saved_though_nobody_reads_it(kubehop, closed_pipe, output):
    line = f"{PLAN} -o {output} --out p.json --html p.html --markdown p.md"
    ran = run(line, stdout=closed_pipe)
    assert load_plan(Path("p.json")).hops
    assert "1.32.3" in Path("p.html").read_text()
    assert "1.32.3" in Path("p.md").read_text()
    assert (ran.returncode, ran.stderr) == (kubehop(PLAN).code, "")


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (f"{PLAN} --skip-phases preflight", 3),
        ("upgrade diff 1.32.3 --snapshot s.json -o json", 1),
        ("--help", 0),
        ("upgarde", 2),
    ],
)
def test_a_closed_pipe_leaves_the_exit_code_alone(kubehop, closed_pipe, line, code):
    assert run(line, stdout=closed_pipe, stderr=closed_pipe).returncode == code


@pytest.mark.parametrize(
    "line",
    [
        "--help",
        "upgrade phases",
        "upgrade phases -o json",
        "completion bash",
        "reconcile --schema",
        "config migrate old.yaml",
    ],
)
def test_a_full_disk_is_one_error(kubehop, line):
    Path("old.yaml").write_text("apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\n")
    with Path("/dev/full").open("w") as full:
        ran = run(line, stdout=full)
    assert ran.returncode == 2
    [said] = ran.stderr.splitlines()
    assert "Cannot write to standard output: No space left on device." in said


def test_text_that_the_terminal_cannot_encode_is_escaped(kubehop, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    Path("é.yaml").write_text("apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n")
    ran = run("config validate é.yaml", stdout=subprocess.PIPE)
    assert ran.stdout.startswith("\\xe9.yaml is valid")


def test_no_run_begins_whose_plan_could_not_be_shown(start, closed_pipe):
    assert finish(start(begins=False, stdout=closed_pipe)) == 4
    assert not Path("begun").exists()


@pytest.mark.parametrize(("stream", "title"), [("stdout", "output"), ("stderr", "error")])
def test_a_closed_pipe_pauses_a_run(start, stream, title):
    process = start(**{stream: subprocess.PIPE})
    getattr(process, stream).close()
    assert_paused(process, f"The pipe of standard {title} was closed")


def test_ctrl_c_that_also_ends_the_reader_is_one_interrupt(start):
    process = start(stderr=subprocess.PIPE)
    process.stderr.close()
    process.send_signal(signal.SIGINT)
    assert finish(process) == 4
    assert Path("finished").exists()


def test_a_second_ctrl_c_leaves_at_once(start):
    process = start(stderr=subprocess.PIPE)
    process.send_signal(signal.SIGINT)
    assert any(b"Finishing the step" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 4
    assert not Path("finished").exists()


def test_any_number_of_hang_ups_is_one_pause(start):
    process = start("env", "--default-signal=HUP", stderr=subprocess.PIPE)
    for _ in range(3):
        process.send_signal(signal.SIGHUP)
        process.stderr.readline()
    Path("finish").touch()
    for _ in process.stderr:  # Up to the last word, when the report is written.
        process.send_signal(signal.SIGHUP)
    assert_paused(process, "The terminal has hung up")


def test_a_terminal_that_goes_away_pauses_a_run(start):
    window, terminal = pty.openpty()
    reader = subprocess.Popen(["cat"], stdin=window, stdout=subprocess.DEVNULL)
    os.close(window)
    try:
        session = ("env", "--default-signal=HUP", "setsid", "--ctty")
        process = start(*session, stdin=terminal, stdout=terminal, stderr=terminal)
    finally:
        reader.kill()
        reader.wait()
        os.close(terminal)
    assert_paused(process, "The terminal has hung up")


def test_under_nohup_a_run_goes_on(start):
    process = start("nohup")
    process.send_signal(signal.SIGHUP)
    assert finish(process) == 0
