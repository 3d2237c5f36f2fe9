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
# shellcheck disable=SC2034,SC2154 # It shares its variables with static_pods.sh.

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
    start_kubelet
    manner=firmly
  fi
  lay etcd 2>>report && await_pod etcd || return 1
  for part in $parts; do may_back_off "$part" || lay "$part" 2>>report || return 1; done
  await_pod kube-apiserver || return 1
  for part in $parts; do lay "$part" 2>>report || return 1; done
  # A controller that gave up on a slow API server has not failed.
  ! restarts kube-apiserver || touch since
  await_pod kube-controller-manager && await_pod kube-scheduler || return 1
  [ ! -e kubelet ] || { await_kubelet && await_other_pods; }
}

# A controller exits if it starts before its API server, which adds to its back-off.
may_back_off() { [ -z "$stopped" ] && [ "$1" != kube-apiserver ] && keeps_manifest "$1"; }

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
