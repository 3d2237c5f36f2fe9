# Print a control-plane node's configuration and keys: "MODE MODIFIED NAME CONTENT" for each file,
# the last two in base64. Nodes may have no tar.
#
#   collect.sh PATH...   those beside the usual ones
set -e
collect() {
  for path; do
    if [ "$path" = /etc/kubernetes/tmp ]; then
      continue # kubeadm's old backups
    elif [ -d "$path" ]; then
      collect "$path"/* "$path"/.[!.]*
    elif [ -f "$path" ]; then
      # Some keep audit logs or whole etcd snapshots here.
      [ "$(stat -L -c %s "$path")" -le 4194304 ] || continue
      printf '%s %s ' "$(stat -L -c '%a %Y' "$path")" "$(printf %s "$path" | base64 -w0)"
      base64 -w0 <"$path"
      echo
    fi
  done
}
collect /etc/kubernetes "$@" /var/lib/kubelet/*.yaml /var/lib/kubelet/*.env /var/lib/kubelet/pki \
  "$HOME_DIR/patches" "$HOME_DIR/marker.json"
