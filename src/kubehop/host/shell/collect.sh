# Print files: "MODE MODIFIED OWNER GROUP NAME CONTENT" for each, the last two in base64.
# Nodes may have no tar. For a file that is left out for its size, print "large NAME".
#
#   collect.sh usual FOLDER    a control-plane node's configuration and keys, and FOLDER
#   collect.sh named PATH...   those that exist, of any size. A folder's name ends in a slash.
set -e
largest=

print_file() {
  [ -f "$1" ] || return 0
  facts=$(stat -L -c '%s %a %Y %u %g' "$1") encoded=$(printf %s "$1" | base64 -w0)
  if [ -n "$largest" ] && [ "${facts%% *}" -gt "$largest" ]; then
    echo "large $encoded"
    return 0
  fi
  printf '%s %s ' "${facts#* }" "$encoded"
  base64 -w0 <"$1"
  echo
}

walk() {
  for path; do
    if [ "$path" = /etc/kubernetes/tmp ]; then
      continue # kubeadm's old backups
    elif [ -d "$path" ]; then
      walk "$path"/* "$path"/.[!.]*
    else
      print_file "$path"
    fi
  done
}

verb=$1; shift
if [ "$verb" = usual ]; then
  largest=4194304 # Some keep audit logs or etcd snapshots here. What is needed is asked for by name.
  walk /etc/kubernetes "$1" /var/lib/kubelet/*.yaml /var/lib/kubelet/*.env /var/lib/kubelet/pki \
    "$HOME_DIR/patches" "$HOME_DIR/marker.json" "$HOME_DIR/lineage.json" \
    "$HOME_DIR/rotation" "$HOME_DIR/rotation.json"
else
  for name; do
    case $name in
      */) [ ! -d "$name" ] || walk "${name%/}" ;;
      *) print_file "$name" ;;
    esac
  done
fi
