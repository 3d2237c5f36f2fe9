# What would be different on this node after a reboot. `boot_problems` prints a line for each.

# read_at_boot NAME: the files of that kind of folder, in systemd's order, with one spelling.
read_at_boot() (
  set -- "/etc/$1" "/usr/local/lib/$1" "/usr/lib/$1" "/lib/$1"
  for folder; do for file in "$folder"/*.conf; do echo "${file##*/}"; done; done | LC_ALL=C sort -u |
    while IFS= read -r name; do
      for folder; do [ ! -e "$folder/$name" ] || { cat "$folder/$name"; echo; break; }; done
    done | tr -d ' \t\r' | sed 's/^-//' | tr /- ._
)

swap_problems() {
  [ "$(wc -l </proc/swaps)" -le 1 ] || return 0
  while read -r device _ kind options _ || [ -n "$device" ]; do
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
  read_at_boot modules-load.d | grep -qx br_netfilter ||
    echo "The module br_netfilter is loaded, and no file in /etc/modules-load.d loads it."
}

# sysctl_problem NAME DEFAULT PATTERN: the last line that matches the pattern decides.
sysctl_problem() {
  [ "$(cat "/proc/sys/$(echo "$1" | tr . /)" 2>/dev/null)" = 1 ] || return 0
  last=$(read_at_boot sysctl.d | grep -E "^($3)=" | tail -n 1)
  case ${last:-$2} in
    *=0) echo "The sysctl $1 is 1, and the last file in /etc/sysctl.d that names it says 0." ;;
    0) echo "The sysctl $1 is 1, and no file in /etc/sysctl.d sets it." ;;
  esac
}
sysctl_problems() {
  sysctl_problem net.ipv4.ip_forward 0 'net.ipv4.(ip_forward|conf.all.forwarding)'
  sysctl_problem net.bridge.bridge-nf-call-iptables 1 net.bridge.bridge_nf_call_iptables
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
