# Put files in place and restart what reads them, on a node that has no working state to go back
# to. It waits for nothing that needs another node. It ends with `ok`, `refused` or `failed`.
#
# Inputs, beside files/: `certify` is a script to run after them; `client-certificate` is the
# kubelet's new one among them, and `restart` lists static pods. `kubelet` asks for a restart, and
# `enable` also for one at each boot. `readers` names containers of other static pods. `folders` has a
# line "MODE OWNER PATH" for each one to make if it is missing.
# shellcheck disable=SC2154 # static_pods.sh sets `parts`.
fail() { echo "$*" >>report; finish failed; }

# The kubelet replaces this link when it rotates its certificate, and refuses a plain file.
link_client_certificate() {
  folder=$(dirname "$(cat client-certificate)")
  ln -sfn "$(cat client-certificate)" "$folder/.kubehop-next" &&
    mv -fT "$folder/.kubehop-next" "$folder/kubelet-client-current.pem" && flush "$folder"
}

if ! noted placed; then
  keep_old_files
  [ ! -e folders ] || while read -r mode owner folder; do
    [ -d "$folder" ] || { mkdir -m "$mode" "$folder" && chown "$owner" "$folder"; } 2>>report ||
      finish failed
  done <folders
  for entry in $(entries); do
    path=$(cat "$entry.path")
    place "$entry" new 2>>report || fail "cannot write $path"
    [ -e "$entry.old" ] || [ ! -e "$entry.owner" ] || chown "$(cat "$entry.owner")" "$path"
  done
  [ ! -e client-certificate ] || link_client_certificate 2>>report || finish failed
  if [ -e certify ]; then
    note "making certificates"
    sh certify >report 2>&1 || finish failed
    : >report
  fi
  note placed
fi
rm -f files/*.new # Some are keys.

touch since
if [ -e enable ]; then
  { systemctl daemon-reload && systemctl enable --quiet kubelet; } 2>>report || finish failed
fi
# A kubelet that starts anew has forgotten its back-off, and starts a stopped container at once.
[ ! -e kubelet ] || { note "restarting the kubelet"; systemctl stop kubelet; }
[ -z "$parts" ] || { note "restarting $parts"; end_processes; }
if [ -e kubelet ]; then
  start_kubelet 2>>report
  first=$(kubelet_pid)
  sleep 3
  if [ "$first" = 0 ] || [ "$(kubelet_pid)" != "$first" ]; then
    give_up_on kubelet "keeps exiting" || finish failed
  fi
fi
restart_readers || finish failed
finish ok
