# One stage of a restore. It ends with `ok`, `refused` (this stage touched nothing) or `stuck`.
#
#   prepare   make a new etcd member beside the one that runs, and fetch the images
#   stop      stop the kubelet and the static pods
#   start     put the new member and files/ in place, and start the kubelet
#   kubelet   on a worker: put files/ in place, and restart the kubelet
#
# Inputs, beside files/ and `stage`: `restore` is "ID DIGEST REVISION"; `data-dir` and
# `wal-dir` are etcd's, and the second is empty if the log is in the first;
# `arguments` are for `snapshot restore`, one a line; `images` lists the pods', etcd's first;
# files/N.owner is that of a file which the node no longer has;
# `socket` is the runtime's; `etcd-minor` is that of the image, if its tag tells.
# shellcheck disable=SC2015 # `A && B || stuck` is meant to end the job if either one fails.
RESTORE=$HOME_DIR/restore
SNAPSHOT=$RESTORE/in/etcd.db
stage=$(cat stage)

stuck() { echo "$*" >>report; finish stuck; }
is_gone() { [ -z "$(pod_pids "$1")" ]; }
signal() { for pid in $(pod_pids "$2"); do kill "-$1" "$pid" 2>/dev/null; done; }
free_kib() { df -k --output=avail "$1" | tail -n 1; }
images() { ctr --address "$(cat socket)" -n k8s.io images "$@"; }

reached() {
  echo "$(cat restore) $1" >"$RESTORE/state.next" && flush "$RESTORE/state.next" &&
    mv "$RESTORE/state.next" "$RESTORE/state" && flush "$RESTORE" || stuck "cannot write $RESTORE"
  finish ok
}

fetch_image() {
  if command -v crictl >/dev/null; then
    cri() { timeout 900 crictl --runtime-endpoint "unix://$(cat socket)" "$@" >/dev/null; }
    cri inspecti "$1" 2>/dev/null || cri pull "$1"
  else
    images list -q | grep -qFx -- "$1" ||
      images pull --hosts-dir /etc/containerd/certs.d "$1" >/dev/null
  fi </dev/null
}

# The image has no shell. The bind mounts end with their namespace. The image is mounted outside
# it, because from containerd 2.2 the daemon does that mount.
with_image() {
  root=$RESTORE/image
  mkdir -p "$root"
  images unmount --rm "$root" >/dev/null 2>&1
  images mount --rw "$(head -n 1 images)" "$root" >/dev/null && unshare --mount sh -ec '
    root=$1 in=$2 out=$3; shift 3
    for folder in "$in" "$out"; do
      mkdir -p "$root$folder"
      mount -n --bind "$folder" "$root$folder"
    done
    tool=/usr/local/bin/etcdutl
    [ -e "$root$tool" ] || [ -L "$root$tool" ] || tool=/usr/local/bin/etcdctl
    ETCDCTL_API=3 exec chroot "$root" $tool "$@"
  ' sh "$root" "${SNAPSHOT%/*}" "$aside" "$@"
  status=$?
  images unmount --rm "$root" >/dev/null 2>&1
  return $status
}

# For other runtimes, and for images whose tool cannot bump the revision.
with_own_tool() {
  minor=$(cat etcd-minor)
  program=$(fitting_tool "$minor" "$(kept_tool "$minor")" "$(command -v etcdutl)") &&
    env -i "$program" "$@"
}

make_member() {
  tool=$1
  set -- snapshot restore "$SNAPSHOT" "--data-dir=$aside/new"
  while IFS= read -r word; do set -- "$@" "$word"; done <arguments
  rm -rf "$aside/new"
  "$tool" "$@" >>output 2>&1 </dev/null && [ -s "$aside/new/member/snap/db" ]
}

require_writable() {
  for entry in $(entries); do
    folder=$(dirname "$(readlink -m "$(cat "$entry.path")")")
    until [ -e "$folder" ]; do folder=$(dirname "$folder"); done
    [ -d "$folder" ] && [ -w "$folder" ] ||
      refuse "$(cat "$entry.path") must go back, but $folder is no folder that can be written."
  done
}

prepare() {
  require_writable
  keep_old_files # Only to hear now what it would refuse later.
  note "fetching images"
  while IFS= read -r image; do
    fetch_image "$image" 2>output ||
      refuse "$image cannot be pulled: $(tail -n 2 output). Put it on the node."
  done <images
  note "making the new etcd member"
  # What an abandoned restore prepared has never run.
  rm -rf "$data"/kubehop-restore-*/new
  rmdir "$data"/kubehop-restore-* 2>/dev/null
  mkdir -p "$aside" 2>report || finish refused
  needed=$(($(du -k --apparent-size "$SNAPSHOT" | cut -f1) + 262144))
  [ "$(free_kib "$aside")" -ge $needed ] ||
    refuse "$data has less than $((needed / 1024)) MiB free. Make room there."
  if ! make_member with_image && ! make_member with_own_tool; then
    rm -rf "$aside/new"
    refuse "etcd's tool did not restore the snapshot: $(grep -m 1 '^Error' output || tail -n 3 output)
If the tool is missing or lacks --bump-revision, put the newest etcdutl of that etcd's minor in" \
      "/usr/local/bin."
  fi
  flush_disk "$aside"
  # A stopped kubelet does not tell these to a later run.
  for name in kubelet-root kubelet-path; do
    rm -f "$RESTORE/$name"
    [ ! -e $name ] || cp $name "$RESTORE/$name"
  done
  rm -f "$SNAPSHOT"
  reached prepared
}

# The kubelet goes first: one that has reached no API server never stops a removed pod.
halt() {
  note "stopping the kubelet and the static pods"
  systemctl stop kubelet 2>>report || stuck "the kubelet does not stop"
  for part in $STATIC_PODS; do
    manifest=$MANIFESTS/$part.yaml
    keep "$manifest" "$manifest"
    rm -f "$manifest"
  done
  flush "$MANIFESTS"
  sleep 1 # The runtime may be starting a container that the kubelet asked for.
  for part in $STATIC_PODS; do [ "$part" = etcd ] || signal KILL "$part"; done
  signal TERM etcd
  within 20 is_gone etcd || signal KILL etcd
  for part in $STATIC_PODS; do within 10 is_gone "$part" || stuck "$part does not stop"; done
  # etcd locks its database, so this also finds one that is no static pod.
  [ ! -e "$data/member/snap/db" ] || flock -w 10 "$data/member/snap/db" true ||
    stuck "a process still holds $data/member/snap/db. Stop it."
}

# Both moves stay inside the data folder, which may be a mount point.
switch_data() {
  if [ ! -d "$aside/new/member" ]; then
    [ -e "$aside/switched" ] || stuck "$aside/new is gone. Pass --afresh."
    return
  fi
  old=$aside/old
  while [ -e "$old/member" ]; do old=$old+; done
  { [ ! -e "$data/member" ] || { mkdir -p "$old" && mv -T "$data/member" "$old/member"; }; } &&
    touch "$aside/switched" && flush_disk "$aside" && mv -T "$aside/new/member" "$data/member" &&
    flush_disk "$aside" || stuck "etcd's data cannot be moved in $data"
  ! command -v restorecon >/dev/null || restorecon -R "$data/member"
}

# The new log is made inside the new member. etcd passes over a folder among its log files.
switch_wal() {
  wal=$(cat wal-dir)
  [ -n "$wal" ] && [ -d "$data/member/wal" ] || return 0
  old=$wal/kubehop-restore-$id
  if [ ! -e "$old/moved" ]; then
    mkdir -p "$old" || stuck "cannot write $wal"
    for file in "$wal"/*.wal; do
      [ ! -e "$file" ] || mv "$file" "$old/" || stuck "cannot move $file"
    done
    touch "$old/moved" && flush_disk "$wal" || stuck "cannot write $wal"
  fi
  cp -p "$data/member/wal"/*.wal "$wal/" && flush_disk "$wal" &&
    mv -T "$data/member/wal" "$aside/wal" && flush_disk "$aside" || stuck "cannot write $wal"
}

# keep FILE PATH: it may hold the only copy of a key, so it is whole and on disk before PATH changes.
keep() {
  [ -e "$1" ] && [ ! -e "$kept$2" ] || return 0
  mkdir -p "$kept${2%/*}" && cp -p "$1" "$kept.next" && flush "$kept.next" &&
    mv "$kept.next" "$kept$2" && flush_disk "$kept" || stuck "cannot write $kept"
}

place_files() {
  for entry in $(entries); do
    path=$(cat "$entry.path")
    case $entry in files/binary*) ;; *) keep "$entry.old" "$path" ;; esac
    place "$entry" new 2>>report || stuck "cannot write $path"
    [ -e "$entry.old" ] || [ ! -e "$entry.owner" ] || chown "$(cat "$entry.owner")" "$path"
    case $path in */systemd/*) systemctl daemon-reload ;; esac
  done
}

restart_kubelet() {
  note "starting the kubelet"
  systemctl reset-failed kubelet 2>/dev/null
  systemctl restart kubelet 2>>report
  first=$(kubelet_pid)
  sleep 3
  [ "$first" = 0 ] || [ "$(kubelet_pid)" != "$first" ] || return 0
  journalctl --unit kubelet --lines 6 --output cat --no-pager >>report 2>&1
  stuck "The kubelet keeps exiting."
}

id=$(cut -d' ' -f1 restore)
kept=$RESTORE/$id

if [ "$stage" = kubelet ]; then
  keep_old_files
  place_files
  restart_kubelet
  finish ok
fi

data=$(cat data-dir)
aside=$data/kubehop-restore-$id
[ "$stage" != prepare ] || prepare

[ ! -e "$RESTORE/kubelet-root" ] || PODS=$(cat "$RESTORE/kubelet-root")/pods
case $stage:$(cat "$RESTORE/state") in
  *:"$(cat restore) started") finish ok ;;
  stop:"$(cat restore) prepared" | stop:"$(cat restore) stopped")
    [ -d "$aside/new/member" ] || [ -e "$aside/switched" ] ||
      refuse "$aside/new is gone. Pass --afresh."
    halt
    reached stopped
    ;;
  start:"$(cat restore) stopped")
    halt # A reboot may have started the kubelet.
    keep_old_files
    note "putting the backup in place"
    switch_data 2>>report
    switch_wal 2>>report
    place_files
    restart_kubelet
    reached started
    ;;
  *) refuse "another restore has begun here. Wait for it." ;;
esac
