# For jobs that stop and start static pods and the kubelet. swap.sh describes the inputs.
# shellcheck disable=SC2154 # The job sets `from` and `goal`, each to `old` or `new`.
PATIENCE=240 # seconds, for what is slow but has not crashed
BACK_OFF=315 # seconds: the kubelet's longest back-off, and its next look at the pod
parts=$(cat restart)

restarts() { case " $parts " in *" $1 "*) ;; *) return 1 ;; esac; }
is_gone() { [ -z "$(pod_pids "$1")" ]; }
is_forgotten() { [ -z "$(pod_uids "$1")" ]; }
signal() { for pid in $(pod_pids "$2"); do kill "-$1" "$pid" 2>/dev/null; done; }
is_laid() { [ "$(digest "$MANIFESTS/$1.yaml")" = "$(digest "files/$1.$goal")" ]; }
keeps_manifest() { [ "$(digest "files/$1.old")" = "$(digest "files/$1.new")" ]; }

lay() {
  if ! restarts "$1" || is_laid "$1"; then return 0; fi
  place "files/$1" "$goal" || return 1
  note "laid $1 $goal" || : # A journal on a full disk must not stop the way back.
}

take_out() {
  for part; do ! restarts "$part" || rm -f "$MANIFESTS/$part.yaml"; done
  flush "$MANIFESTS"
}

probe() {
  arguments=probes/$1
  set --
  while IFS= read -r word; do set -- "$@" "$word"; done <"$arguments"
  kube --request-timeout=2s "$@" </dev/null 2>&1
}

# Whether anything listens on that probe's port. It costs far less than kubectl, which matters on
# a node that is starting an API server. The kernel lists listening sockets first.
is_listening() {
  while IFS= read -r word; do
    case $word in --server=*) port=${word##*:} ;; esac
  done <"probes/$1"
  port=$(printf %04X "${port%/}")
  for table in /proc/net/tcp /proc/net/tcp6; do
    [ ! -e $table ] || while read -r _ address _ state _; do
      case $state:$address in 0A:*:"$port") return 0 ;; 0A:* | st:*) ;; *) break ;; esac
    done <$table
  done
  return 1
}
is_silent() { ! is_listening "$from-kube-apiserver"; }
is_closed() {
  is_gone kube-apiserver || case $(probe "$from-kube-apiserver") in *refused*) ;; *) false ;; esac
}

# In hundredths of a second, for all cores together. The 1 keeps 08 from being read as octal.
idle_time() { read -r _ idle </proc/uptime; echo $((${idle%.*} * 100 + 1${idle#*.} - 100)); }
has_free_core() { idle_before=$(idle_time); sleep 0.2; [ $(($(idle_time) - idle_before)) -ge 16 ]; }

# The API server goes before its etcd, so that no request stalls.
retire_apiserver() {
  restarts kube-apiserver || return 0
  # A request that is in its TLS handshake when the port closes fails. Handshakes are shortest
  # on an idle node, so the signal waits for a quiet moment. It comes from here, and not from a
  # kubelet that is busy with stopping pods.
  servers=$(pod_pids kube-apiserver)
  within 5 has_free_core
  # shellcheck disable=SC2086 # A list of process IDs.
  [ -z "$servers" ] || kill -TERM $servers
  # A load balancer on this node may listen on the same port.
  within $(($(cat linger) + 3)) is_silent || within 30 is_closed || return 1
  take_out kube-controller-manager kube-scheduler
  # Ordinary requests end in this time. Watches would hold the process for another 30 s.
  for _ in 1 2 3 4 5 6 7 8 9 10; do [ ! -e "/proc/${servers%%[!0-9]*}/exe" ] || sleep 0.2; done
  take_out kube-apiserver
  signal KILL kube-apiserver
}

stop_gently() {
  note "stopping $parts"
  retire_apiserver || return 1
  # shellcheck disable=SC2086 # A list of names.
  take_out $STATIC_PODS
  for part in $parts; do within 35 is_gone "$part" || return 1; done
  # A manifest laid over a terminating pod of its name costs a 10 s back-off. The kubelet may
  # remove a pod's folder a second before it is done with the pod.
  sleep 2 &
  for part in $parts; do within 20 is_forgotten "$part" || return 1; done
  wait
}

# A kubelet that has not reached an API server since it started never stops a removed pod.
stop_firmly() {
  note "stopping kubelet"
  systemctl stop kubelet
  # shellcheck disable=SC2086 # A list of names.
  take_out $STATIC_PODS
  end_processes
}

end_processes() {
  for part in $parts; do [ "$part" = etcd ] || signal KILL "$part"; done
  if restarts etcd; then
    signal TERM etcd
    within 20 is_gone etcd || signal KILL etcd
  fi
  for part in $parts; do within 10 is_gone "$part"; done
  return 0
}

start_kubelet() {
  systemctl reset-failed kubelet 2>/dev/null
  kubelet_started=$(date -u +%Y%m%d%H%M%S%N | cut -c1-17)
  kubelet_latest='' kubelet_starts=0
  systemctl start kubelet
}

# The kubelet makes one file here for each start of a container.
count_starts() {
  for uid in $(pod_uids "$1"); do
    for start in "$PODS/$uid/containers/$1"/*; do [ ! "$start" -nt since ] || echo; done
  done | wc -l
}

# shellcheck disable=SC2012 # The kubelet chooses these names, and only ls sorts by time.
give_up_on() {
  {
    echo "$1 $2. Its last log lines:"
    log=$(ls -t /var/log/pods/kube-system_"$1"-*/"$1"/*.log 2>/dev/null | head -n 1)
    if [ "$log" -nt since ]; then
      # A program names a flag that it refuses, and then prints pages of usage.
      head -n -6 "$log" | cut -d' ' -f4- |
        grep -m 1 -E '^(Error: |flag (provided but|needs an)|invalid (boolean )?value )'
      tail -n 6 "$log" | cut -d' ' -f4-
    else
      journalctl --unit kubelet --lines 6 --output cat --no-pager
    fi
  } >>report 2>&1
  return 1
}

# Fails once a restarted kubelet has been started twice and is not running.
kubelet_holds() {
  [ -e kubelet ] && [ ! -e "/proc/${kubelet_latest#*=}/exe" ] || return 0
  latest=$(systemctl show --property ExecMainPID kubelet)
  if [ "$latest" != "$kubelet_latest" ]; then
    kubelet_latest=$latest kubelet_born=$(now) kubelet_starts=$((kubelet_starts + 1))
  fi
  [ "$kubelet_starts" -lt 2 ] || [ "$(kubelet_pid)" != 0 ] || give_up_on kubelet "keeps exiting"
}

# etcd listens before it opens its data, so only an answer shows that it may have taken writes.
note_etcd_answer() {
  [ -e keep-etcd ] && [ "$goal" = new ] && noted "laid etcd new" || return 0
  noted "etcd answered" || ! is_listening etcd-version || ! probe etcd-version >/dev/null ||
    note "etcd answered"
}

# A pod that keeps its manifest keeps its UID, so the kubelet takes its old container for a crash.
# It then waits twice as long at each swap, until the pod has run for ten minutes.
await_pod() {
  restarts "$1" || return 0
  note "awaiting $1"
  deadline=$(($(now) + PATIENCE)) held_until=0
  ! keeps_manifest "$1" || held_until=$(($(now) + BACK_OFF))
  until is_listening "$goal-$1" && probe "$goal-$1" >/dev/null && ! is_gone "$1"; do
    kubelet_holds || return 1
    [ "$1" != etcd ] || note_etcd_answer
    starts=$(count_starts "$1")
    [ "$starts" -gt 0 ] || [ "$(now)" -ge $held_until ] || deadline=$(($(now) + PATIENCE))
    if [ "$starts" -ge 2 ] && is_gone "$1" && sleep 1 && is_gone "$1"; then
      give_up_on "$1" "keeps exiting"; return
    fi
    [ "$(now)" -lt $deadline ] || { give_up_on "$1" "was not healthy after $PATIENCE s"; return; }
    sleep 0.4
  done
  [ "$1" != etcd ] || [ "$goal" = old ] || note "etcd answered"
  return 0
}

# The Node's status may still be the old kubelet's, but its Lease has this node's time in it.
is_heard() {
  case $(probe node) in "True v$(cat "$goal-version")"*) ;; *) return 1 ;; esac
  renewed=$(probe lease) || return 1
  [ "$(echo "$renewed" | tr -dc 0-9 | cut -c1-17)" -ge "$kubelet_started" ]
}

# One process must last for 3 s, and the Node must be Ready on the version in `GOAL-version`.
await_kubelet() {
  note "awaiting kubelet"
  deadline=$(($(now) + PATIENCE))
  while kubelet_holds; do
    [ "$(kubelet_pid)" != 0 ] && [ $(($(now) - kubelet_born)) -ge 3 ] && is_heard && return 0
    [ "$(now)" -lt $deadline ] || { give_up_on kubelet "was not Ready after $PATIENCE s"; return; }
    sleep 0.4
  done
  return 1
}
