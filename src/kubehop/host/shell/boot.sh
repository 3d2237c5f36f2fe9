# What would be different on this node after a reboot. `boot_problems` prints a line for each.

# Whether a file of these folders has a line that matches, comments aside.
configured() {
  pattern=$1; shift
  cat "$@" 2>/dev/null | tr -d ' \t\r' | tr /- ._ | grep -qx "_\\{0,1\\}$pattern"
}

swap_problems() {
  [ "$(wc -l </proc/swaps)" -le 1 ] || return 0
  while read -r device _ kind options _; do
    case $device:$kind:,$options, in '#'* | *,noauto,*) ;; *:swap:*)
      unit=$(systemd-escape --path --suffix=swap "$device")
      case $(systemctl is-enabled swap.target "$unit" 2>/dev/null) in *masked*) ;; *)
        echo "Swap is off, and /etc/fstab turns $device on." ;;
      esac ;;
    esac
  done 2>/dev/null </etc/fstab
}

# The kernel loads most modules when they are needed, but not this one. One that is built in has
# no `initstate`.
module_problems() {
  [ -e /sys/module/br_netfilter/initstate ] || return 0
  configured br_netfilter /etc/modules /etc/modules-load.d/*.conf /usr/lib/modules-load.d/*.conf ||
    echo "The module br_netfilter is loaded, and no file in /etc/modules-load.d loads it."
}

sysctl_problems() {
  for name in net/ipv4/ip_forward net/bridge/bridge-nf-call-iptables; do
    [ "$(cat /proc/sys/$name 2>/dev/null)" = 1 ] || continue
    # Loading br_netfilter sets the second, unless a file says otherwise.
    key=$(echo $name | tr /- ._)
    set -- /etc/sysctl.conf /etc/sysctl.d/*.conf /usr/lib/sysctl.d/*.conf
    case $name in *bridge*) configured "$key=0" "$@" || continue ;; esac
    configured "$key=1" "$@" ||
      echo "The sysctl $(echo $name | tr / .) is 1, and no file in /etc/sysctl.d sets it."
  done
}

kubelet_problems() {
  case $(systemctl is-enabled kubelet) in enabled | static) ;; *)
    echo "The kubelet is not enabled, so it does not start at boot." ;;
  esac
  exe=/proc/$(kubelet_pid)/exe
  path=$(readlink "$exe") || return 0
  running=$("$exe" --version) stored=$("${path% (deleted)}" --version 2>&1)
  [ "$running" = "$stored" ] || echo "The kubelet runs as $running, and its file says: $stored."
}

boot_problems() { swap_problems; module_problems; sysctl_problems; kubelet_problems; }
