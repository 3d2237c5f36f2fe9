# containerd's program, package and settings. It needs images.sh.
RUNTIME=$HOME_DIR/runtime

containerd_path() { path=$(readlink "/proc/$(containerd_pid)/exe") && echo "${path% (deleted)}"; }

# Print "MANAGER PACKAGE" if a package owns the program. dpkg may know it without /usr.
containerd_owner() {
  path=$(containerd_path)
  if owner=$(dpkg-query --search "$path" 2>/dev/null || dpkg-query --search "${path#/usr}" 2>/dev/null)
  then
    echo "apt ${owner%%:*}"
  elif owner=$(rpm --query --file --queryformat '%{NAME}' "$path" 2>/dev/null); then
    echo "dnf $owner"
  fi
}

# kept_settings PROGRAM CONFIG: what must not change, spelled alike for every version.
kept_settings() {
  if [ -s "$2" ]; then set -- "$1" --config "$2" config dump; else set -- "$1" config default; fi
  dump=$(timeout 20 "$@") || return 1
  printf '%s\n' "$dump" | tr -d "\"' " | sed 's/^sandbox_image=/sandbox=/' |
    grep -E '^(SystemdCgroup=true|(sandbox|config_path|root)=.+|endpoint=\[.+\])$' | sort -u
}

# keeps_settings PROGRAM CONFIG: against those that were noted from the old program.
keeps_settings() {
  settings=$(kept_settings "$1" "$2") || { echo "containerd refuses the config." >&2; return 1; }
  lost=$(printf '%s\n' "$settings" | grep -vxFf - "$RUNTIME/settings") || return 0
  echo "The new containerd would not have these settings: $lost" >&2
  return 1
}

# fetch_apt PACKAGE VERSION: download it with all that it needs, and unpack it in new/.
fetch_apt() {
  apt-get update -qq || :
  exact=$(apt-cache madison "$1" | cut -d'|' -f2 | tr -d ' ' | grep -m 1 -E "^([0-9]+:)?$2([^0-9]|$)") ||
    { echo "apt offers no $1 $2. Add a source that has it." >&2; return 1; }
  echo "$1=$exact" >wanted
  apt-mark showhold >held
  apt_install --download-only && apt-get download "$1=$exact" && dpkg-deb --extract ./*.deb new ||
    return 1
  (cd old && apt-get download "$1=$(dpkg-query --show --showformat '${Version}' "$1")") || :
}
apt_install() {
  DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get install --yes --no-remove \
    --allow-downgrades --allow-change-held-packages --no-install-recommends \
    -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@" "$(cat "$RUNTIME/wanted")"
  status=$?
  hold_again
  return $status
}
# dpkg lets go of the hold on whatever it installs.
hold_again() { [ ! -s "$RUNTIME/held" ] || sed 's/$/ hold/' "$RUNTIME/held" | dpkg --set-selections; }

fetch_dnf() {
  echo "$1-$2" >wanted
  dnf_download new install "$1-$2" || return 1
  for package in new/"$1-$2"-*.rpm; do rpm2cpio "$package" | (cd new && cpio -id) || :; done
  dnf_download old reinstall "$1" || :
}
unlocked_dnf() {
  dnf --assumeyes --setopt=keepcache=1 --setopt='disable_excludes=all,*' \
    --disableplugin=versionlock "$@"
}
# dnf_download FOLDER VERB PACKAGE. dnf 5 checks signatures only in a transaction, so one is tested.
dnf_download() {
  unlocked_dnf --setopt=tsflags=test "$2" "$3" &&
    unlocked_dnf --setopt='*.metadata_expire=never' --setopt=destdir="$PWD/$1" "$2" "$3" --downloadonly
}
