# Start a program in a sandbox, and print what it says. Its last line is how it ended: `ready`,
# `exited STATUS`, or `silent`. Run it under `unshare --mount --net --ipc --pid --fork`, so that it
# reaches nothing and nothing of it stays.
#
#   sandbox.sh IMAGE_ROOT EMPTY_FOLDER
#
# IMAGE_ROOT may be empty. Standard input holds the files:
#   command/N, user, groups          the words to run, UID:GID, and more groups with commas
#   ready/N                          text that the program prints once it has accepted its settings
#   files/N, files/N.path            a file, and its path in the sandbox
#   mounts/N.source, mounts/N.path   a file or folder of the node, parents first
#   mounts/N.type                    that of its hostPath
#   environment/N                    NAME=VALUE
set -e
image=$1 scratch=$2
SECONDS_TO_START=20
MAX_BYTES=1000000

# Set `text` to a small file's content. With cat, a start would take a hundred processes more.
load() {
  text=
  while IFS= read -r line; do text="$text$line
"; done <"$1"
  text=$text$line
}

mount --make-rprivate /
mounted=$(findmnt --raw --noheadings --output TARGET | sort -u)
mount -n -t tmpfs -o size=256m,mode=700 none "$scratch"
cd "$scratch"
unpack
umask 022
user=$(cat user) groups=$(cat groups)
set --
for word in command/*; do load "$word"; set -- "$@" "$text"; done

# An overlay does not show what is mounted inside its folder, so that gets an entry of its own.
for named in mounts/*.source; do
  [ -e "$named" ] || continue
  load "$named"
  source=$(readlink -m "$text") number=1000
  for point in $mounted; do
    case $point in "$source"/*) ;; *) continue ;; esac
    inner=${named%.source}x$((number += 1))
    printf %s "$point" >"$inner.source"
    printf %s "$(cat "${named%.source}.path")${point#"$source"}" >"$inner.path"
    : >"$inner.type"
  done
done

# `layer` holds the files and the mount points. It lies over each folder, so no path that this
# script uses can follow a link out of the sandbox.
mkdir -p layer/proc layer/dev/shm layer/tmp root
: >layer/dev/null
place() { mkdir -p "$(dirname "layer$2")" && cat "$1" >"layer$2"; }
for named in files/*.path; do
  [ ! -e "$named" ] || place "${named%.path}" "$(cat "$named")"
done
for named in mounts/*.path; do
  [ -e "$named" ] || continue
  load "${named%.path}.source"; source=$text
  load "$named"; path=$text
  if [ -d "$source" ]; then
    mkdir -p "layer$path"
  elif [ -f "$source" ] && [ ! -e "layer$path" ]; then
    place "$source" "$path"
  elif [ ! -e "$source" ] && [ ! -e "layer$path" ]; then
    case $(cat "${named%.path}.type") in
      DirectoryOrCreate) mkdir -p "layer$path" ;;
      FileOrCreate) place /dev/null "$path" ;;
    esac
  fi
done
chown -R "$user" layer

# overlay NAME FOLDER PATH: show a folder at PATH. What the program writes there is thrown away.
overlay() {
  mkdir -p "$1/lower" "$1/work"
  cp -a "layer$3" "$1/upper"
  mount -n -c --bind "$2" "$1/lower"
  mount -n -t overlay -o "lowerdir=$1/lower,upperdir=$1/upper,workdir=$1/work" none "root$3"
}
if [ -n "$image" ]; then overlay image "$image" ""; else cp -a layer/. root; fi
for named in mounts/*.source; do
  [ -e "$named" ] || continue
  load "$named"; source=$text
  load "${named%.source}.path"
  [ ! -d "$source" ] || overlay "${named%.source}" "$source" "$text"
done

# It may listen on the node's addresses, which this network does not have.
for setting in /proc/sys/net/ipv[46]/ip_nonlocal_bind; do echo 1 >"$setting"; done
mount -n -t proc -o ro none root/proc
mount -n --bind /dev/null root/dev/null

: >said
(
  enter=$(command -v chroot)
  for variable in environment/*; do [ ! -e "$variable" ] || export "$(cat "$variable")"; done
  status=0
  "$enter" --userspec="$user" ${groups:+"--groups=$groups"} root "$@" >said 2>&1 </dev/null || status=$?
  echo "exited $status" >ended
) &
is_ready() {
  [ -s said ] || return 1
  output=$(head -c $MAX_BYTES said)
  for sign in ready/*; do load "$sign"; case $output in *"$text"*) return 0 ;; esac; done
  return 1
}
has_answered() { [ -s ended ] || is_ready; }
within $SECONDS_TO_START has_answered || echo silent >ended
! is_ready || exec echo ready
head -c $MAX_BYTES said
printf '\n%s\n' "$(cat ended)"
