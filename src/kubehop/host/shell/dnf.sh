# dnf and rpm, as repository.sh and packages.sh use them. apt.sh has the same functions.
# shellcheck disable=SC2046,SC2086 # Lists of packages and files are split into words on purpose.
TOOL=dnf KIND=rpm
CACHED_AS=verified.rpm # A plain .rpm in the cache is an older kubehop's, and may be unsigned.
EVERY=--all # What `installed` takes for all packages.

source_files() { printf '%s\n' /etc/yum.repos.d/*.repo; }
installed() { rpm --query --queryformat '%{NAME} %{EVR}\n' "$@" | grep -v ' is not installed$'; }
# Names or globs, from exclude lines and from the version locks of dnf 4 and 5.
holds() {
  {
    sed -n 's/^exclude\(pkgs\)\{0,1\} *= *//p' /etc/dnf/dnf.conf /etc/yum.repos.d/*.repo |
      tr ', ' '[\n*]'
    sed -n 's/^\([^#!].*\)-[0-9]*:.*/\1/p' /etc/dnf/plugins/versionlock.list
    sed -n 's/^name = "\(.*\)"/\1/p' /etc/dnf/versionlock.toml
  } 2>/dev/null
}
verify() { rpm --verify --nodeps --noscripts "$1"; }
identify() { rpm --query --package --nosignature --queryformat '%{NAME}_%{EVR}' "$1"; }

# With the sources in sources/, and all state in the current folder.

# dnf 4 spells every repository `all`, and dnf 5 `*`. The last two plugins write to the node.
scratch_dnf() {
  dnf --setopt=reposdir="$PWD/sources" --setopt=cachedir="$PWD/cache" --setopt=logdir="$PWD" \
    --setopt=system_cachedir="$PWD/cache" --setopt=persistdir="$PWD/state" \
    --setopt='*.skip_if_unavailable=1' --setopt=timeout=15 --setopt=install_weak_deps=0 \
    --setopt='disable_excludes=all,*' \
    --disableplugin=versionlock,generate_completion_cache,local "$@"
}
refresh() {
  mkdir -p cache state
  cp -a /var/cache/dnf/. /var/cache/libdnf5/. cache 2>/dev/null
  find cache \( -name '*.rpm' -o -name '*.pid' \) -delete
  scratch_dnf --assumeyes --refresh makecache
}
versions() { scratch_dnf --quiet repoquery --queryformat '%{evr}\n' "$1"; }
nevras() { for each; do echo "${each%%=*}-${each#*=}"; done; }
# Saying no is a failure to dnf, so the summary tells whether it found a way.
simulate() {
  scratch_dnf --assumeno install $(nevras "$@") >simulated && { cat simulated; return; }
  cat simulated
  grep -q '^Transaction Summary' simulated
}
download() {
  absent='' present=''
  for each; do
    if [ "$(installed "${each%%=*}" | tr ' ' =)" = "$each" ]; then
      present="$present $each"
    else
      absent="$absent $each"
    fi
  done
  fetch install $absent && fetch reinstall $present || return 1
  find cache -name '*.rpm' -exec mv {} got \;
}
# dnf 5 checks no signature under --downloadonly, and rpm asks for none. So dnf first tests the
# transaction, which checks each package by its repository's settings, and may import that key.
# Both calls go by the same metadata, whose digests tie the saved files to the tested ones.
fetch() {
  verb=$1; shift
  [ $# != 0 ] || return 0
  set -- --assumeyes --setopt=keepcache=1 --setopt='*.metadata_expire=never' "$verb" $(nevras "$@")
  scratch_dnf --setopt=tsflags=test "$@" &&
    scratch_dnf --setopt=destdir="$PWD/got" "$@" --downloadonly
}

# On the node's own database, with no network.

is_unlocked() { ! lslocks --noheadings --notruncate --output PATH | grep -q '/\.rpm\.lock *$'; }
unpack_packages() { offline rpm --upgrade --replacepkgs --oldpackage "$@"; }
# rpm reads neither exclude lines nor version locks, and changes none.
hold() { :; }
