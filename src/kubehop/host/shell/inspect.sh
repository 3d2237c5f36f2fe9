# Print what planning needs to know of this node. It changes nothing and prints no key.
#
#   inspect.sh CERTIFICATES_DIR
#
# Each line is a kind and its fields. A field is `:` and base64, or `=` and a word as it is.
pki=$1

field() { printf ' :'; base64 -w0; }
say() {
  printf %s "$1"; shift
  for word; do # Most words need no base64, which saves two processes for each.
    case $word in *[![:graph:]]*) printf %s "$word" | field ;; *) printf ' =%s' "$word" ;; esac
  done
}

say_files() {
  for file; do
    [ -f "$file" ] || continue
    say file "$file" "$(stat -L -c %Y "$file")"; head -c 2097153 "$file" | field; echo
  done
}
say_drop_ins() {
  for entry in "${1%/}"/*; do
    case $entry in *.conf) say_files "$entry" ;; esac
    [ ! -d "$entry" ] || [ -L "$entry" ] || say_drop_ins "$entry"
  done
}

kubelet_pid=$(kubelet_pid) clock=$(date +%s.%N 2>/dev/null) since_boot=$(now 2>/dev/null)

# The running kubelet's own words say where its files are.
kubelet_config=/var/lib/kubelet/config.yaml drop_ins='' cert_dir=/var/lib/kubelet/pki option=''
for word in $(tr '\0' ' ' 2>/dev/null <"/proc/$kubelet_pid/cmdline"); do
  word=$option$word option=''
  case $word in
    --root[-_]dir | --config | --config[-_]dir | --cert[-_]dir) option=$word= ;;
    --root[-_]dir=*) PODS=${word#*=}/pods ;;
    --config=*) kubelet_config=${word#*=} ;;
    --config[-_]dir=*) drop_ins=${word#*=} ;;
    --cert[-_]dir=*) cert_dir=${word#*=} ;;
  esac
done

unit=$(systemctl show --property FragmentPath --property DropInPaths --property EnvironmentFiles \
  kubelet | cut -d= -f2-)
# shellcheck disable=SC2086 # systemd lists paths with spaces between them.
say_files "$MANIFESTS"/* /var/lib/kubelet/config.yaml /var/lib/kubelet/instance-config.yaml \
  /var/lib/kubelet/kubeadm-flags.env "$HOME_DIR"/marker.json "$HOME_DIR"/renewal.json \
  "$HOME_DIR"/rotation.json "$HOME_DIR"/lineage.json "$HOME_DIR"/upkeep \
  "$HOME_DIR"/patches/* /etc/default/kubelet /etc/sysconfig/kubelet $unit
[ "$kubelet_config" = /var/lib/kubelet/config.yaml ] || say_files "$kubelet_config"
[ -z "$drop_ins" ] || say_drop_ins "$drop_ins"

certificate() {
  [ -f "$2" ] || return 0
  say certificate "$1"
  inside=
  while IFS= read -r line || [ -n "$line" ]; do
    case $line in *'BEGIN CERTIFICATE'*) inside=yes ;; esac
    [ -z "$inside" ] || echo "$line"
    case $line in *'END CERTIFICATE'*) break ;; esac
  done <"$2" | field
  echo
}
for file in "$pki"/*.crt "$pki"/etcd/*.crt; do
  name=${file#"$pki"/}
  certificate "${name%.crt}" "$file"
done
certificate kubelet-serving "$cert_dir/kubelet.crt"
for name in ca front-proxy-ca etcd/ca; do
  [ ! -f "$pki/$name.key" ] || { say signer "$name"; echo; }
done
for config in admin super-admin controller-manager scheduler kubelet; do
  [ -f /etc/kubernetes/$config.conf ] || continue
  tr -d '\r"' </etc/kubernetes/$config.conf | while read -r key value; do
    case $key in
      server:) say server $config.conf "$value"; echo ;;
      client-certificate:) certificate $config.conf "$value" ;;
      client-certificate-data:) say certificate $config.conf; echo " :$value" ;;
    esac
  done
done

process() {
  [ -e "/proc/$2/exe" ] || return 0
  # The 22nd field is the start, in hundredths of a second since boot.
  ticks=$(cut -d' ' -f22 "/proc/$2/stat") || return 0
  say process "$1" "$2" $((${clock%%.*} - since_boot + ticks / 100)) "$3"
  field <"/proc/$2/cmdline"; echo
}
version_of() { env -i GOGC=off timeout 20 "$@" 2>/dev/null </dev/null; }

for part in $STATIC_PODS; do
  for pid in $(pod_pids "$part"); do
    # etcd and the API server are asked over the network.
    case $part in
      etcd | kube-apiserver) process "$part" "$pid" "" ;;
      *) process "$part" "$pid" "$(version_of "/proc/$pid/exe" --version)" ;;
    esac
  done
done
pid=$kubelet_pid
[ "${pid:-0}" = 0 ] || process kubelet "$pid" "$(version_of "/proc/$pid/exe" --version)"

set -- # The paths of the binaries.
kubelet=$(readlink "/proc/${pid:-0}/exe") || kubelet=$(command -v kubelet)
kubelet=${kubelet% (deleted)}
if [ -x "$kubelet" ]; then
  kubelet=$(readlink -f "$kubelet")
  say binary kubelet "$kubelet" ""; echo
  set -- "$kubelet"
fi
# A link to a program of another name, such as snap, is no file to replace.
installed() {
  name=$1; shift
  path=$(command -v "$name") && real=$(readlink -f "$path") || return 1
  [ "${real##*/}" = "$name" ] || return 1
  say binary "$name" "$real" "$(version_of "$path" "$@")"; echo
}
! installed kubeadm version -o short || set -- "$@" "$real"
! installed kubectl version --client || set -- "$@" "$real"

# Both print "PACKAGE: PATH". dpkg reads its whole database for each call, so it gets one.
rpm_search() {
  for path; do
    package=$(rpm --query --file --queryformat '%{NAME}:' "$path") && echo "$package $path"
  done
}
say owners apt "$(LC_ALL=C dpkg-query --search "$@" 2>/dev/null)"; echo
say owners dnf "$(rpm_search "$@" 2>/dev/null)"; echo

for file in "$HOME_DIR"/bin/*/*; do
  [ ! -f "$file" ] || { say staged "$file"; echo; }
done

for tool in cat chmod chown chroot cp cut dd dirname du env flock head ln ls mkdir mktemp mount mv \
  readlink rm sha256sum sleep sync systemctl tail timeout touch tr truncate unshare wc; do
  command -v $tool >/dev/null || { say lacks $tool; echo; }
done
# BusyBox has tools of these names, without these options.
df --output=avail / >/dev/null 2>&1 || { say lacks "df --output"; echo; }
case $(stat -c %m / 2>&1) in /) ;; *) say lacks "stat -c %m"; echo ;; esac
case ${clock#*.} in '' | *[!0-9]*) say lacks "date +%N"; echo ;; esac

read -r hostname </proc/sys/kernel/hostname && say hostname "$hostname" && echo
! systemctl is-active --quiet systemd-resolved || echo resolved
[ ! -e "$JOB/pending" ] || { say job "$(cat "$JOB/title")"; echo; }
! is_stuck || { say stuck "$(cat "$JOB/title")"; echo; }
