"""A kubehop that runs in the background, and the things that can befall it."""

import os
import pty
import queue
import re
import shlex
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

from kubehop.model import layout
from tests import real_cluster as real

FIRST, SECOND = "1.32.3", "1.33.4"
"""The sweep's two upgrades."""

_SECONDS = 600
_END_SESSIONS = """
for p in /proc/[0-9]*; do
  case $(tr '\\0' ' ' <$p/cmdline) in sshd*': root'*) echo ${p#/proc/} ;; esac
done | xargs kill -KILL
sleep 2; echo survived
"""


class Background:
    def __init__(self, process):
        self.process, self.said, self._lines = process, "", queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with suppress(ValueError):  # The pipe is closed once the process is killed.
            for line in self.process.stderr:
                print(line, end="")
                self.said += line
                self._lines.put(line)
        self._lines.put(None)

    def reach(self, pattern):
        """Wait for the next line of progress that matches."""
        while line := self._lines.get(timeout=_SECONDS):
            if found := re.search(pattern, line):
                return found
        raise AssertionError(f"kubehop ended before it said {pattern!r}:\n{self.said[-2000:]}")

    def end(self):
        while self._lines.get(timeout=_SECONDS):
            pass
        assert "Traceback" not in self.said
        return self.process.wait()


@contextmanager
def started(lab, *args):
    """It is killed on the way out, if it still runs."""
    print(f"$ kubehop {' '.join(map(str, args))} &")
    argv = lab.command(*real.command(lab, *args))
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, env=lab.env, text=True, **pipes) as process:
        try:
            yield Background(process)
        finally:
            process.kill()


@contextmanager
def at_its_question(lab, *args):
    """A run on a terminal that waits for an answer. Yields a function that says yes."""
    keyboard, terminal = pty.openpty()
    argv = lab.command(*real.command(lab, *args))
    pipes = {"stdin": terminal, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}

    def agree():
        os.write(keyboard, b"y\n")
        said = process.communicate(timeout=_SECONDS)[1].decode()
        print(said)
        return process.returncode, said

    with subprocess.Popen(argv, env=lab.env, bufsize=0, **pipes) as process:
        try:
            said = b""
            while b"Go ahead?" not in said:
                more = process.stderr.read(4096)
                assert more, said.decode()
                said += more
            yield agree
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


def close_pipe_at(lab, pattern, *args):
    """As `kubehop ... 2>&1 | head` does. Returns the exit code."""
    argv = lab.command(*real.command(lab, *args))
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(argv, env=lab.env, text=True, **pipes) as process:
        assert any(re.search(pattern, line) for line in process.stdout)
        process.stdout.close()
        return process.wait(_SECONDS)


@contextmanager
def on_small_disks(lab):
    """Each control-plane node has /etc/kubernetes on a file system of 24 MiB."""
    move = """
    cp -a /etc/kubernetes /root/moving && {} && cp -a /root/moving/. /etc/kubernetes &&
    rm -r /root/moving && systemctl start kubelet
    """
    stop = "systemctl stop kubelet filler watcher; mount -o remount,rw /etc/kubernetes"
    for node in real.control_planes(lab):
        mount = "mount -t tmpfs -o size=24m,mode=755 small /etc/kubernetes"
        lab.ssh(node, f"systemctl stop kubelet; {move.format(mount)}")
    real.settle(lab)
    try:
        yield
    finally:
        for node in real.control_planes(lab):
            unmount = move.format("umount --lazy /etc/kubernetes")
            lab.ssh(node, f"{stop}; rm -f /etc/kubernetes/filler; {unmount}")
    real.settle(lab)


def once_removed(lab, part, name, script):
    """Run a script on each control-plane node as soon as a swap takes that manifest out."""
    watch = f"while [ -e {layout.path_of(part)} ]; do sleep 0.05; done; {script}"
    for node in real.control_planes(lab):
        lab.ssh(node, f"systemd-run --collect --unit={name} sh -c {shlex.quote(watch)}")


def kill_at(lab, pattern, *args):
    with started(lab, *args) as run:
        run.reach(pattern)
    print(f"killed at {pattern!r}")


def drop_ssh(lab, node):
    """Ends every session there, this one too."""
    assert "survived" not in lab.ssh(node, _END_SESSIONS, check=False)


def job_file(lab, node, name):
    """Read from the node's disk, so that it works with the power off."""
    with suppress(FileNotFoundError):
        return (lab.folder / "machines" / node / layout.HOME[1:] / "job" / name).read_text()
    return ""


def cut_power_at(lab, run, state, nodes):
    """Power-cycle the first of these nodes whose next swap gets to that state."""
    earlier = {job_file(lab, node, "id") for node in nodes}

    def has_arrived(node):
        is_new = job_file(lab, node, "id") not in earlier | {""}
        journal = job_file(lab, node, "journal").splitlines()
        return is_new and any(line.startswith(state) for line in journal)

    while not (node := next(filter(has_arrived, nodes), None)):
        assert run.process.poll() is None, f"no swap got to {state!r}:\n{run.said[-2000:]}"
        time.sleep(0.02)
    lab.cut_power(node)
    last = job_file(lab, node, "journal").splitlines()[-1]
    print(f"cut the power of {node} at {last!r}")
    lab.power_on(node)
    assert not last.startswith("end ")
    return node


def write(lab, name):
    lab.kubectl("create", "configmap", name, real.SYSTEM)
    lab.kubectl("label", "configmap", name, "written=yes", real.SYSTEM)


def assert_as_if_undisturbed(lab, plan):
    """The plan was made before any fault."""
    real.assert_files_as_planned(lab, plan)
    assert real.cordoned(lab) == []
    assert real.get(lab, "jobs")["items"] == []
    assert "kubehop-lock" not in lab.kubectl("get", real.SYSTEM, "leases")
    for node in lab.nodes:
        left = lab.ssh(node, f"ls -A {layout.MANIFESTS} {layout.HOME}/job/pending", check=False)
        wanted = layout.STATIC_PODS if node.startswith("cp") else ()
        assert sorted(left.split()[1:]) == [f"{part}.yaml" for part in wanted]
