# Stop a node for good. It deletes nothing, and ends with `ok` or `failed`.
#
# With `gently`, stop only the static pods in `restart`, with the inputs of swap.sh. Otherwise stop
# the kubelet and every pod, and set aside what would make the machine a node again.
# `aside` is the folder for that, and `name` the node's. `data-dir` and `wal-dir` may be etcd's.
# shellcheck disable=SC2034,SC2154 # It shares its variables with static_pods.sh.
aside=$(cat aside)

# set_aside FOLDER PATH...
set_aside() {
  folder=$1; shift
  for path; do
    [ -e "$path" ] || continue
    { mkdir -p "$folder" && mv -f "$path" "$folder/"; } 2>>report || finish failed
  done
}

# Only this kubelet's: the machine may run another cluster in containers. In a cgroup's name,
# systemd has underscores for the dashes of a UID.
all_pod_pids() {
  for process in /proc/[0-9]*; do
    groups=$(tr _ - <"$process/cgroup") || continue
    for folder in "$PODS"/*; do
      case $groups in *"pod${folder##*/}"*) echo "${process#/proc/}"; break ;; esac
    done
  done 2>/dev/null
}

if [ -e gently ]; then
  from=old
  mkdir -p "$aside/manifests"
  for part in $parts; do cp -p "$MANIFESTS/$part.yaml" "$aside/manifests/" 2>/dev/null; done
  flush_disk "$aside"
  move_virtual_ip
  note "stopping $parts"
  retire_apiserver
  # shellcheck disable=SC2086 # A list of names.
  take_out $parts
  end_processes
  finish ok
fi

note "stopping the kubelet and all pods"
systemctl disable --quiet kubelet 2>/dev/null
systemctl stop kubelet 2>>report || finish failed
set_aside "$aside/manifests" "$MANIFESTS"/*
pids=$(all_pod_pids)
# shellcheck disable=SC2086 # A list of process IDs.
[ -z "$pids" ] || { kill -TERM $pids; within 10 have_ended $pids || kill -KILL $pids; } 2>/dev/null

# The data folder may be a mount point. A later member would replace the log's folder whole.
data=$(cat data-dir) wal=$(cat wal-dir)
[ -z "$data" ] || set_aside "$data/kubehop-removed-${aside##*/}" "$data/member"
[ -z "$wal" ] || set_aside "$data/kubehop-removed-${aside##*/}/member/wal" "$wal"/*.wal
mkdir -p "$aside" && cp name "${aside%/*}/node"
flush_disk "$aside" "$data" "$wal"
# This comes last: until then, kubehop can tell which node the machine is, and wait for this job.
set_aside "$aside" /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/kubelet.conf
flush_disk "$aside" /etc/kubernetes
finish ok
