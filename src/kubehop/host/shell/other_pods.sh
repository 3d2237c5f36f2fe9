# For swap.sh: the static pods that are not kubeadm's, such as kube-vip. Each goes by the name of
# a container, since a new kubelet may give a pod another UID.

# Every process of the pod with that UID, but for its sandbox.
pids_in() {
  for process in /proc/[0-9]*; do
    case $(cat "$process/comm" "$process/cgroup" 2>/dev/null) in
      pause*) ;;
      *"pod$1"*) echo "${process#/proc/}" ;;
    esac
  done
}
pids_beside() { for uid in $(pod_uids "$1"); do pids_in "$uid"; done; }
count_running() { for uid in $(pod_uids "$1"); do [ -z "$(pids_in "$uid")" ] || echo; done | wc -l; }

# A line "CONTAINER COUNT" for those that run. Several pods can have a container of one name.
list_other_pods() {
  for folder in "$PODS"/*/containers/*; do
    uid=${folder#"$PODS"/} container=${folder##*/}
    case ${uid%%/*} in *-* | '*') continue ;; esac
    case " $STATIC_PODS " in *" $container "*) continue ;; esac
    count=$(count_running "$container")
    [ "$count" = 0 ] || echo "$container $count"
  done
}

runs_again() { [ "$(count_running "$1")" -ge "$2" ]; }
is_decided() { runs_again "$1" "$2" || is_forgotten "$1"; }

# A kubelet that refuses a manifest stays Ready, and stops the pod a few seconds after it starts.
# shellcheck disable=SC2154 # swap.sh sets the goal.
await_other_pods() {
  [ -s other-pods ] && [ "$goal" = new ] || return 0
  note "awaiting the other static pods"
  sleep 8
  while read -r container count; do
    within "$PATIENCE" is_decided "$container" "$count"
    ! runs_again "$container" "$count" || continue
    {
      echo "The static pod with the container $container ran before, and does not run now."
      echo "Correct its manifest in $MANIFESTS. The kubelet's last lines on static pods:"
      journalctl --unit kubelet --lines 2000 --output cat --no-pager | while IFS= read -r line; do
        case $line in *"manifest file"* | *"admission denied"*) echo "$line" ;; esac
      done | tail -n 3
    } >>report 2>&1
    return 1
  done <other-pods
}

have_ended() { for pid; do [ ! -e "/proc/$pid/exe" ] || return 1; done; }

# kube-vip in BGP mode keeps the address on the loopback of every node, so there it never moves.
has_address() {
  for address in $(timeout 5 getent ahosts -- "$1" | cut -d' ' -f1) "$1"; do
    case $(ip -o address show to "$address" 2>/dev/null) in '' | *': lo '*) ;; *) return 0 ;; esac
  done
  return 1
}
has_moved() { ! has_address "$1"; }

# On this signal kube-vip gives up its Lease, and keepalived tells its peers to take over at once.
# The kubelet starts it again, so the address is not lost even if no other node takes it.
# shellcheck disable=SC2086 # A list of process IDs.
move_virtual_ip() {
  [ -e virtual-ip ] && read -r container endpoint <virtual-ip && has_address "$endpoint" || return 0
  pids=$(pids_beside "$container")
  [ -n "$pids" ] || return 0
  note "moving $endpoint to another node"
  kill -TERM $pids 2>/dev/null
  within 10 has_moved "$endpoint" || note "$endpoint is still here" || :
}

is_back() { [ "$(count_starts "$1")" -ge 1 ] && [ -n "$(pids_beside "$1")" ]; }

# A pod such as kube-vip reads its kubeconfig only when it starts.
# shellcheck disable=SC2086 # Lists of process IDs.
restart_readers() {
  readers=$(cat readers 2>/dev/null)
  for reader in $readers; do
    pids=$(pids_beside "$reader")
    [ -n "$pids" ] || continue
    note "restarting $reader"
    touch since
    kill -TERM $pids 2>/dev/null
    within 10 have_ended $pids || kill -KILL $pids 2>/dev/null
    within $PATIENCE is_back "$reader" || { give_up_on "$reader" "did not start again"; return; }
  done
}
