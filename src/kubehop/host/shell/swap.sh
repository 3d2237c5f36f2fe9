# Replace files, and restart the static pods and the kubelet that read them. It ends with
#
#   new      all is in place and healthy      refused  nothing was touched
#   old      all is back and healthy          stuck    the way back has failed too
#   partly   as `new`, but one of the `readers` has not started again
#
# Inputs, beside files/: `restart` lists static pods, each with an entry files/NAME; `kubelet`
# asks for a restart; `certify` is a script to run first; `keep-etcd` forbids taking back an
# etcd that has answered; `readers` names containers of other static pods to restart at the end;
# `linger` is the API server's shutdown delay; probes/GOAL-NAME are kubectl arguments;
# `trial` is the time within which somebody must create `confirmed`; packages/ is for packages.sh.
# `virtual-ip` is "CONTAINER HOST", for a static pod that may hold the API's address.
# A run works from what it finds on the node. The journal only remembers the direction.
PATIENCE=240 # seconds, for what is slow but has not crashed
parts=$(cat restart)

restarts() { case " $parts " in *" $1 "*) ;; *) return 1 ;; esac; }
is_gone() { [ -z "$(pod_pids "$1")" ]; }
is_forgotten() { [ -z "$(pod_uids "$1")" ]; }
signal() { for pid in $(pod_pids "$2"); do kill "-$1" "$pid" 2>/dev/null; done; }
is_laid() { [ "$(digest "$MANIFESTS/$1.yaml")" = "$(digest "files/$1.$goal")" ]; }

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

# The API server goes before its etcd, so that no request stalls.
retire_apiserver() {
  restarts kube-apiserver || return 0
  # A request that is in its TLS handshake when the port closes fails. Handshakes are shortest
  # on an idle node, so the signal comes from here and not from a kubelet busy with stopping pods.
  servers=$(pod_pids kube-apiserver)
  sleep 0.2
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
  for part in $parts; do [ "$part" = etcd ] || signal KILL "$part"; done
  if restarts etcd; then
    signal TERM etcd
    within 20 is_gone etcd || signal KILL etcd
  fi
  for part in $parts; do within 10 is_gone "$part"; done
  return 0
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
  [ -e kubelet ] || return 0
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

await_pod() {
  restarts "$1" || return 0
  note "awaiting $1"
  deadline=$(($(now) + PATIENCE))
  until is_listening "$goal-$1" && probe "$goal-$1" >/dev/null && ! is_gone "$1"; do
    kubelet_holds || return 1
    [ "$1" != etcd ] || note_etcd_answer
    if [ "$(count_starts "$1")" -ge 2 ] && is_gone "$1" && sleep 1 && is_gone "$1"; then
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

converge() {
  stopped=
  [ "$manner" != gently ] || move_virtual_ip
  if [ -n "$parts" ] && [ -e kubelet ] && [ "$manner" = gently ]; then
    # A kubelet that restarts anyway need not be waited for until it has forgotten the pods.
    note "stopping $parts"
    systemctl stop kubelet
    retire_apiserver
    stop_firmly
  elif [ -n "$parts" ]; then
    if [ "$manner" != gently ] || ! stop_gently; then stop_firmly; stopped=yes; fi
  fi
  if [ -e kubelet ]; then systemctl stop kubelet; stopped=yes; fi
  [ ! -d packages ] || install_packages "$goal" || return 1
  for entry in $(entries); do
    restarts "${entry#files/}" || place "$entry" "$goal" 2>>report || return 1
  done
  touch since
  if [ -n "$stopped" ]; then
    # Until it reaches an API server, a kubelet can take 20 s over each new manifest.
    { lay etcd && lay kube-apiserver; } 2>>report || return 1
    systemctl reset-failed kubelet 2>/dev/null
    kubelet_started=$(date -u +%Y%m%d%H%M%S%N | cut -c1-17)
    systemctl start kubelet
    kubelet_latest='' kubelet_starts=0
    manner=firmly
  fi
  lay etcd 2>>report && await_pod etcd || return 1
  for part in $parts; do lay "$part" 2>>report || return 1; done
  await_pod kube-apiserver || return 1
  # A controller that gave up on a slow API server has not failed.
  ! restarts kube-apiserver || touch since
  await_pod kube-controller-manager && await_pod kube-scheduler || return 1
  [ ! -e kubelet ] || { await_kubelet && await_other_pods; }
}

report_files() {
  for entry in $(entries); do
    [ "$(digest "$(cat "$entry.path")")" = "$(digest "$entry.old")" ] || [ ! -e "$entry.new" ] ||
      echo "$(cat "$entry.path") is NOT back."
  done >>report
}

passes_trial() {
  [ -e trial ] || return 0
  note "on trial"
  within "$(cat trial)" test -e confirmed && return 0
  echo "It was not confirmed in $(cat trial) s." >>report
  return 1
}

manner=gently
! noted begun || manner=firmly # Cut off, perhaps by a reboot.
if ! noted begun; then
  [ ! -d packages ] || prepare_packages
  keep_old_files
  # A probe that cannot work would be taken for a kubelet that does not come back.
  [ ! -e kubelet ] || within 30 probe node >report || finish refused
  : >report
  for part in $parts; do [ -e "files/$part.new" ] || cp -p "files/$part.old" "files/$part.new"; done
  make_spares 2>report || finish refused
  if [ -e certify ]; then
    note "making certificates"
    sh certify >report 2>&1 || finish refused
    [ ! -d reissue ] || make_spares 2>report || finish refused
  fi
  [ ! -e kubelet ] || list_other_pods >other-pods
  : >report
  : >since
  head -c 65536 /dev/urandom >ballast # Room for the journal and the report of a way back.
  flush files/*.new
  note begun
fi

if ! noted "rolling back"; then
  from=old goal=new
  if { ! noted "on trial" || [ -e confirmed ]; } && converge && passes_trial; then
    restart_readers || finish partly
    finish new
  fi
  rm -f ballast
  note_etcd_answer
  if [ -e keep-etcd ] && noted "etcd answered"; then
    spare=$(cat files/etcd.spare)
    ln -f files/etcd.new files/etcd.old
    ln -f "$spare.new" "$spare.old" || rm -f "$spare.old"
    ln -f probes/new-etcd probes/old-etcd
    echo "etcd stays on its new minor: it may have taken writes." >>report
  fi
  note "rolling back"
fi
from=new goal=old
converge && finish old
for part in $parts; do lay "$part" 2>>report; done
systemctl start kubelet
report_files
finish stuck
