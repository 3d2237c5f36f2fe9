# Print what a route needs of this host. It changes nothing.
#
#   facts.sh KIND=VALUE...   KIND is `socket`, `name`, `module`, or what the folder VALUE is used for
#
# Each answer starts with its kind and the position of its question.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then echo "cgroup 0 2"; else echo "cgroup 0 1"; fi
[ ! -e /sys/fs/selinux/enforce ] || echo "selinux 0"
echo "leftovers 0 $(timeout 20 du -sB1 /etc/kubernetes/tmp 2>/dev/null | cut -f1)"

# Where modprobe has no list of this kernel's modules, only IPVS itself can be seen to be missing.
has_module() {
  if [ -e "/lib/modules/$(uname -r)/modules.dep" ] && command -v modprobe >/dev/null; then
    [ -d "/sys/module/$1" ] || modprobe --dry-run --quiet -- "$1"
  else
    [ "$1" != ip_vs ] || [ -e /proc/net/ip_vs ]
  fi
}

position=0
for question; do
  value=${question#*=}
  case $question in
    socket=*) [ -S "$value" ] || echo "dead $position" ;;
    module=*) has_module "$value" || echo "absent $position" ;;
    name=*)
      timeout 5 getent ahosts -- "$value" 2>/dev/null | while read -r address _; do
        echo "address $position $address"
      done
      ;;
    *)
      until [ -e "$value" ]; do value=$(dirname -- "$value"); done
      device=$(stat -L -c '%d %m' -- "$value/") &&
        echo "disk $position $(stat -f -c '%S %b %f %a' -- "$value") $device"
      ;;
  esac
  position=$((position + 1))
done
