# Shared by the scripts that run on nodes. They count on sh, coreutils, util-linux and systemd.
set -u
umask 077
HOME_DIR=/var/lib/kubehop
JOB=$HOME_DIR/job
MANIFESTS=/etc/kubernetes/manifests
PODS=/var/lib/kubelet/pods
STATIC_PODS="etcd kube-apiserver kube-controller-manager kube-scheduler"
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin

digest() { if [ -e "$1" ]; then sha256sum <"$1" | cut -c1-64; else echo absent; fi; }
now() { read -r uptime _ </proc/uptime; echo "${uptime%.*}"; }

# Write files and folders to disk, or the whole file systems that hold them. Missing ones are passed
# over. Given no option, uutils syncs every disk, which is all that GNU's sync can do before 8.24.
flush() { sync_with --data "$@"; }
flush_disk() { sync_with --file-system "$@"; }
sync_with() {
  sync_option=$1; shift
  for sync_file; do shift; [ ! -e "$sync_file" ] || set -- "$@" "$sync_file"; done
  [ $# != 0 ] || return 0
  case ${sync_help=$(sync --help)} in
    *"$sync_option"*) sync "$sync_option" -- "$@" ;;
    *) sync ;;
  esac
}

# within SECONDS COMMAND...: repeat it until it succeeds.
within() {
  limit=$(($(now) + $1)); shift
  until "$@"; do [ "$(now)" -lt $limit ] || return 1; sleep 0.2; done
}

# Write the lines of standard input as files: "NAME BASE64", or "NAME =WORD", which needs no
# process. A last line proves that all arrived.
unpack() {
  while read -r name data; do
    [ "$name" != . ] || return 0
    case $name in */*) [ -d "${name%/*}" ] || mkdir -p "${name%/*}" ;; esac
    case $data in
      =*) printf %s "${data#=}" ;;
      *) printf %s "$data" | base64 -d ;;
    esac >"$name" || return 1
  done
  echo "the input was cut short" >&2
  return 1
}

# The node's kubectl, or else a staged one, with no proxy, no home folder and no terminal.
# At Go's default, collecting garbage is a quarter of a short call's time.
kube() {
  client=$(command -v kubectl) || for client in "$HOME_DIR"/bin/*/kubectl; do :; done
  env -i GOGC=400 HOME=/nonexistent PATH="$PATH" "$client" --cache-dir= "$@"
}

# The kubelet's UIDs for a static pod. Unlike those of other pods, they have no dashes.
pod_uids() {
  for folder in "$PODS"/*/containers/"$1"; do
    uid=${folder#"$PODS"/}; uid=${uid%%/*}
    case $uid in *-* | '*') ;; *) echo "$uid" ;; esac
  done
}

# A tenant may run an etcd or an API server too, so the cgroup must match as well as the name.
pod_pids() {
  uids=$(pod_uids "$1")
  [ -n "$uids" ] || return 0
  short=$(printf %.15s "$1")
  for process in /proc/[0-9]*; do
    { read -r name <"$process/comm"; } 2>/dev/null || continue
    [ "$name" = "$short" ] || continue
    groups=$(cat "$process/cgroup" 2>/dev/null)
    for uid in $uids; do
      case $groups in *"pod$uid"*) echo "${process#/proc/}" ;; esac
    done
  done
}

# Remove the copies that the last job keeps beside the files that it replaces.
drop_spares() {
  for named in "$JOB"/files/*.spare; do
    [ ! -s "$named" ] || rm -f "$(cat "$named")".*
  done
}

kubelet_pid() { main_pid=$(systemctl show --property MainPID kubelet); echo "${main_pid#*=}"; }

# Print the path of each of these programs in the container of the etcd that runs.
in_etcds_image() (
  root=$(tr '\0' '\n' <"/proc/$(kubelet_pid)/cmdline" |
    sed -n -e 's/^--root[-_]dir=//p' -e '/^--root[-_]dir$/{n;p;}' | tail -n 1)
  [ -z "$root" ] || PODS=$root/pods
  for pid in $(pod_pids etcd); do
    for name; do echo "/proc/$pid/root/usr/local/bin/$name"; done
  done
) 2>/dev/null
