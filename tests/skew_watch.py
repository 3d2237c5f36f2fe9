"""Watch versions from outside kubehop: by the processes on the nodes, and by the Nodes."""

import subprocess
import threading
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import pairwise

# Prints each process's version once, a fifth of a second at most after it has started, and the
# end of an API server. A dry start has a network of its own, and is no part of the cluster.
WATCH = """
while :; do
  [ -z "$server" ] || [ -e $server/exe ] || { server=; echo kube-apiserver ended; }
  for p in /proc/[0-9]*; do
    { read -r name <$p/comm; } 2>/dev/null || continue
    case $name in kubelet | kube-*) ;; *) continue ;; esac
    [ $p/ns/net -ef /proc/self/ns/net ] || continue
    case " $seen " in *" $p "*) continue ;; esac
    case $(tr -d '\\0' 2>/dev/null <$p/cmdline) in *--version | '') continue ;; esac
    said=$($p/exe --version 2>/dev/null) || continue
    seen="$seen $p"
    [ $name != kube-apiserver ] || server=$p
    echo "$name ${said##* }"
  done
  sleep 0.2
  echo || exit
done
"""


class Seen:
    def __init__(self, lab):
        self.lab, self.breaches, self.serving = lab, [], set()
        self.history, self.cordoned = defaultdict(list), defaultdict(list)

    def note(self, node, name, minor):
        if self.history[node, name][-1:] != [minor]:
            self.history[node, name].append(minor)
        if name == "kube-apiserver":
            self.serving.add(node)
        now = {key: minors[-1] for key, minors in list(self.history.items()) if minors}
        servers = [now[where, "kube-apiserver"] for where in self.serving]
        for (where, what), runs in now.items() if servers else ():
            # Kubelets and kube-proxy may reach any API server, and controllers only their own.
            reached, lag = servers, 3
            if what not in ("kubelet", "kube-proxy"):
                own = now[where, "kube-apiserver"] if where in self.serving else runs
                reached, lag = [own], 1
            if not max(reached) - lag <= runs <= min(reached) or max(servers) > min(servers) + 1:
                self.breaches.append((where, what, now))

    def drains(self, node):
        """How often the Node went from schedulable to cordoned."""
        return sum(now > before for before, now in pairwise([False, *self.cordoned[node]]))

    def poll_nodes(self, ending):
        """A watch cannot outlive the only API server. A drained node stays cordoned for seconds."""
        shown = "jsonpath={range .items[*]}{.metadata.name}={.spec.unschedulable} {end}"
        while not ending.wait(0.7):
            listed = self.lab.run("kubectl", "get", "nodes", "--request-timeout=2s", "-o", shown)
            for name, _, cordoned in (each.partition("=") for each in listed.stdout.split()):
                self.cordoned[name].append(bool(cordoned))


@contextmanager
def skew_watched(lab):
    seen, lock = Seen(lab), threading.Lock()

    def follow(node, lines):
        for name, version in map(str.split, filter(str.strip, lines)):
            with lock:
                if version == "ended":
                    seen.serving.discard(node)
                else:
                    seen.note(node, name, int(version.split(".")[1]))

    with ExitStack() as stack:
        for node in lab.nodes:
            ssh = lab.command("ssh", "-F", lab.ssh_config, node, WATCH)
            process = subprocess.Popen(
                ssh, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
            )
            thread = threading.Thread(target=follow, args=(node, process.stdout))
            thread.start()
            stack.callback(process.wait)
            stack.callback(thread.join)
            stack.callback(process.terminate)
        ending = threading.Event()
        polling = threading.Thread(target=seen.poll_nodes, args=(ending,))
        polling.start()
        stack.callback(polling.join)
        stack.callback(ending.set)
        yield seen
