# Run sandbox.sh with a program of the node, or with an image that containerd holds.
#
#   dry_start.sh SANDBOX_SCRIPT BINARY SOCKET IMAGE
#
# BINARY is opened as descriptor 3. If it is empty and the image is not held, this prints `unheld`.
sandbox=$1 binary=$2 socket=$3 image=$4 root=''
images() { timeout 60 ctr --address "$socket" -n k8s.io images "$@" </dev/null; }
is_held() {
  held=$(images list -q) || exit 1
  for name in $held; do [ "$name" != "$image" ] || return 0; done
  return 1
}
clean_up() {
  [ -z "$root" ] || { images unmount --rm "$root" >/dev/null 2>&1; rmdir "$root"; }
  rmdir "$scratch"
}

scratch=$(mktemp -d /run/kubehop-sandbox.XXXXXX) || exit 1
trap clean_up EXIT
trap 'exit 1' HUP INT PIPE TERM
if [ -n "$binary" ]; then
  exec 3<"$binary"
elif is_held; then
  # From containerd 2.2 the daemon does this mount, so it comes before the private namespace.
  root=$(mktemp -d /run/kubehop-image.XXXXXX) || exit 1
  images mount "$image" "$root" >/dev/null || exit 1
else
  cat >/dev/null
  echo unheld
  exit 0
fi
{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null # If memory runs out, this goes first.
env -i PATH="$PATH" unshare --mount --net --ipc --pid --fork \
  sh -c "$sandbox" sandbox "$root" "$scratch"
