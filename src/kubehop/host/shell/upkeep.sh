# On a drained node: move containerd, run a command, reboot. It ends with
#
#   ok      all is done and healthy       refused  nothing was touched
#   old     containerd has gone back      failed   the command failed, or the node is not healthy
#
# It has the inputs of swap.sh. With `runtime`, files/ holds containerd's config and any programs,
# `manager` names apt or dnf, and `proof.yaml` is a pod to start. `command` is a script. `reboot`
# says `always` or `if-needed`, and `unchecked` waives what a reboot would lose. `mark` is kept.
# shellcheck disable=SC2034,SC2154 # It shares its variables with static_pods.sh.
from=old goal=new
PROOF=$MANIFESTS/kubehop-proof.yaml
COMMAND_SECONDS=7200
read -r boot </proc/sys/kernel/random/boot_id
fail() { echo "$*" >>report; finish failed; }

# The manifests stay where they are. No pod starts again until the kubelet does.
take_out() { :; }
stop_all() {
  move_virtual_ip
  note "stopping kubelet${parts:+ $parts}"
  systemctl stop kubelet
  retire_apiserver
  end_processes
}

start_all() {
  touch since
  start_kubelet
  await_pod etcd && await_pod kube-apiserver || return 1
  touch since # A controller that gave up on a slow API server has not failed.
  await_pod kube-controller-manager && await_pod kube-scheduler && await_kubelet
}

restart_containerd() {
  systemctl daemon-reload
  systemctl reset-failed containerd 2>/dev/null
  systemctl restart containerd && return 0
  journalctl --unit containerd --lines 6 --output cat --no-pager
  return 1
} >>report 2>&1

is_proven() { [ "$(probe proof)" = Running ]; }
prove() {
  note "awaiting a pull and a pod"
  cp proof.yaml "$PROOF"
  within 90 is_proven || give_up_on kubehop-proof "did not start"
  proven=$?
  rm -f "$PROOF"
  # The pod outlives its manifest. A swap that follows would expect it to run again.
  within 30 is_forgotten kubehop-proof
  return $proven
}

install_runtime() {
  case $(cat manager) in
    apt) apt_install ;; # With --no-download, apt cannot read a source that is a folder.
    dnf) unlocked_dnf --setopt='*.metadata_expire=never' install "$(cat "$RUNTIME/wanted")" ;;
  esac >installed 2>&1 </dev/null || { tail -n 8 installed >>report; return 1; }
  for entry in $(entries); do place "$entry" new 2>>report || return 1; done
  keeps_settings "$(cat program)" "$(cat config-path)" 2>>report
}

restore_runtime() {
  for package in "$RUNTIME"/old/*; do
    case $package in
      *.deb) dpkg --install --force-confold "$package"; hold_again ;;
      *.rpm) rpm --upgrade --replacepkgs --oldpackage "$package" ;;
      *) [ ! -s manager ] || echo "The old package is gone, so only its files are back." >>report ;;
    esac >/dev/null 2>>report </dev/null
  done
  cp -p --remove-destination programs/* "$(dirname "$(cat program)")/"
  for entry in $(entries); do place "$entry" old 2>>report; done
}

move_runtime() {
  if ! noted "installing containerd"; then
    keep_old_files
    folder=$(dirname "$(cat program)")
    { mkdir -p programs && cp -p "$folder"/containerd* "$folder/ctr" programs/; } 2>report ||
      finish refused
    flush programs/*
    note "installing containerd"
  fi
  if ! noted "rolling back"; then
    stop_all
    mkdir -p "$MANIFESTS" # For the proof. A worker may lack it.
    install_runtime && restart_containerd && start_all && prove && return 0
    note "rolling back"
  fi
  rm -f "$PROOF"
  stop_all
  restore_runtime
  restart_containerd && start_all && finish old
  systemctl start kubelet
  fail "The way back has failed too."
}

# In a unit of its own: a package may restart this job, as needrestart does.
run_command() {
  if ! noted "running the command"; then
    echo "$boot" >command-boot
    chmod 700 command
    note "running the command"
    systemd-run --quiet --collect --unit kubehop-command --setenv HOME=/root \
      --property EnvironmentFile=-/etc/environment --property RuntimeMaxSec=$COMMAND_SECONDS \
      --property KillMode=process sh "$JOB/launch" 2>>report
  fi
  while [ ! -s status ] && systemctl is-active --quiet kubehop-command; do sleep 1; done
  rm -f command
  [ "$(cat status 2>/dev/null)" != 0 ] || return 0
  tail -n 12 output >>report
  [ ! -s status ] || fail "The command exited with $(cat status)."
  [ "$(cat command-boot)" = "$boot" ] || fail "The node restarted during the command. Use --reboot."
  fail "The command was stopped, or took over $COMMAND_SECONDS s."
}

needs_reboot() {
  [ "$(cat reboot)" = always ] || [ -e /run/reboot-required ] || [ -e /run/reboot-needed ] ||
    { command -v dnf && dnf needs-restarting -r 2>&1 | grep 'Reboot is required'; } >/dev/null
}

reboot_once() {
  if [ ! -s old-boot ]; then
    needs_reboot || return 0
    [ -e unchecked ] || boot_problems >>report 2>/dev/null
    [ ! -s report ] || fail "So it was not rebooted. Mend that, or pass --waive LostAtBoot."
    echo "$boot" >old-boot
    flush old-boot .
  fi
  [ "$(cat old-boot)" = "$boot" ] || return 0
  stop_all
  note rebooting
  systemctl reboot 2>>report && sleep 1200
  rm old-boot
  systemctl start kubelet
  fail "It did not reboot."
}

if [ -e runtime ] && ! noted "containerd has moved"; then
  move_runtime
  : >report
  note "containerd has moved"
fi
[ ! -e launch ] || run_command
[ ! -e reboot ] || reboot_once
if [ -s old-boot ]; then
  start_all || finish failed
fi
[ ! -e mark ] || { cp mark "$HOME_DIR/upkeep" && flush "$HOME_DIR/upkeep"; }
rm -rf programs "$RUNTIME"
finish ok
