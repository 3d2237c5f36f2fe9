# Make this node's etcd member the only one, after a copy of its data. It ends with `ok`, `refused`
# or `failed`, and always with the manifests that it found.
#
# Inputs are those of swap.sh for all four static pods, where the new etcd manifest has
# --force-new-cluster. `data-dir` and `wal-dir` are etcd's, and `copy` is the folder for the copy.
# shellcheck disable=SC2034,SC2154 # It shares its variables with static_pods.sh.
data=$(cat data-dir) copy=$(cat copy) wal=$(cat wal-dir)

require_room_for_copy() {
  needed=$(($(du -kc "$data/member" ${wal:+"$wal"} | tail -n 1 | cut -f1) + 131072))
  [ "$(df -k --output=avail "$data" | tail -n 1)" -ge $needed ] ||
    refuse "$data has less than $((needed / 1024)) MiB free for a copy of its data. Make room."
}

copy_data() {
  note "copying etcd's data"
  rm -rf "$copy" && mkdir "$copy" && cp -a "$data/member" "$copy/member" &&
    { [ -z "$wal" ] || cp -a "$wal/." "$copy/member/wal"; } && flush_disk "$copy" && note copied
}

force_new_cluster() {
  goal=new
  touch since
  lay etcd 2>>report && start_kubelet && await_pod etcd && note forced
}

if ! noted begun; then
  keep_old_files
  [ -s "$data/member/snap/db" ] || refuse "$data holds no data of etcd."
  require_room_for_copy
  for part in $parts; do [ -e "files/$part.new" ] || cp -p "files/$part.old" "files/$part.new"; done
  make_spares 2>report || finish refused
  note begun
fi

if ! noted forced && ! noted "gave up"; then
  stop_firmly
  { { noted copied || copy_data 2>>report; } && force_new_cluster; } || note "gave up"
fi

# Left in the manifest, the flag would drop every member that joins later, at the next restart.
stop_firmly
goal=old
touch since
for part in $parts; do lay "$part" 2>>report; done
start_kubelet
noted forced && await_pod etcd && await_pod kube-apiserver && finish ok
finish failed
