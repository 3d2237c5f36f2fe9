# Run the etcdctl of the etcd that runs on this node, or else the node's own.
#
#   etcdctl.sh run ARGUMENT...
#   etcdctl.sh snapshot BYTES OPTION...   print the snapshot of a database of that size
tool=$(command -v etcdctl)
for path in $(in_etcds_image etcdctl); do [ ! -x "$path" ] || tool=$path; done
if [ -z "$tool" ]; then
  echo "etcd's JSON gateway is closed to kubehop, and the node has no etcdctl. Install it." >&2
  exit 1
fi
# With none of the login's ETCDCTL_ variables, which etcdctl refuses beside an option.
ctl() { env -i "$tool" "$@" </dev/null; }

verb=$1; shift
case $verb in
  run) ctl "$@" ;;
  snapshot)
    # etcdctl writes only to a file. That of a killed run goes first.
    folder=$HOME_DIR/snapshot
    rm -rf "$folder" && mkdir -p "$folder" || exit 1
    trap 'rm -rf "$folder"' EXIT
    trap 'exit 1' HUP PIPE TERM
    needed=$(($1 / 1024 + 1048576)); shift # etcd may share this disk, so 1 GiB stays free.
    if [ "$(df -k --output=avail "$folder" | tail -n 1)" -lt $needed ]; then
      echo "etcd's snapshot needs $((needed / 1024)) MiB free in $HOME_DIR. Make room there." >&2
      exit 1
    fi
    ctl "$@" snapshot save "$folder/$$.db" >&2 && cat "$folder/$$.db"
    ;;
esac
