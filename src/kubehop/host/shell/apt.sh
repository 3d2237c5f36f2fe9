# apt and dpkg, as repository.sh and packages.sh use them. dnf.sh has the same functions.
TOOL=apt-get KIND=deb CACHED_AS=deb
EVERY= # What `installed` takes for all packages.

source_files() {
  printf '%s\n' /etc/apt/sources.list /etc/apt/sources.list.d/*.list \
    /etc/apt/sources.list.d/*.sources
}
installed() {
  dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Version}\n' "$@" 2>/dev/null |
    sed -n 's/^installed //p'
}
holds() { dpkg --get-selections | sed -n 's/[[:space:]]\{1,\}hold$//p'; }
verify() { dpkg --verify "$1"; }
# shellcheck disable=SC2016 # dpkg-deb fills in these fields.
identify() { dpkg-deb --show --showformat '${Package}_${Version}' "$1"; }

# With the sources in sources/, and all state in the current folder.

refresh() {
  mkdir -p lists/partial cache/archives/partial
  cp -p /var/lib/apt/lists/*Release* /var/lib/apt/lists/*_Packages* lists 2>/dev/null
  # apt falls back on an old list, which would offer a kubelet that can no longer be downloaded.
  for list in lists/*_Packages*; do
    if /usr/lib/apt/apt-helper cat-file "$list" 2>/dev/null | grep -qx 'Package: kubelet'; then
      rm "$list"
    fi
  done
  # Hooks would write to the node's own state, or start its services.
  cat >apt.conf <<CONFIG
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear AptCli::Hooks;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::CNF;
Dir::Etc::SourceList "/dev/null";
Dir::Etc::SourceParts "$PWD/sources";
Dir::State::Lists "$PWD/lists";
Dir::Cache "$PWD/cache";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Log "$PWD";
Acquire::Languages "none";
Acquire::Retries "1";
Acquire::http::Timeout "15";
Acquire::https::Timeout "15";
CONFIG
  apt-get -c apt.conf update
}
versions() { apt-cache -c apt.conf madison "$1" | sed -n 's/^[^|]*| *\([^ ]*\) *|.*Packages$/\1/p'; }
simulate() {
  apt-get -c apt.conf install --simulate --ignore-hold --allow-change-held-packages \
    --allow-downgrades --no-install-recommends --no-auto-remove "$@"
}
# apt takes only what a signed list vouches for, unless the source says trusted=yes.
download() { (cd got && apt-get -c ../apt.conf download "$@"); }

# On the node's own database, with no network.

is_unlocked() { dpkg --set-selections </dev/null 2>/dev/null; }
unpack_packages() { offline dpkg --install --force-confdef --force-confold "$@"; }
# dpkg lets go of the hold on whatever it is told to install.
hold() { printf '%s hold\n' "$@" | dpkg --set-selections; }
