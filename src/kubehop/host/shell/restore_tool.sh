# The program that restores etcd's snapshot: etcdutl, or the etcdctl of 3.5.
# MINOR is etcd's, as 3.5. It is empty if the image's tag does not tell.

kept_tool() { echo "$HOME_DIR/restore/tools/${1:-unknown}"; }

# fitting_tool MINOR PROGRAM...: print the first that is of that minor and can bump the revision.
fitting_tool() (
  minor=$1; shift
  ask() { env -i timeout 30 "$program" "$@" 2>&1 </dev/null; }
  for program; do
    [ -x "$program" ] || continue
    case $(ask version) in *"version: ${minor:+$minor.}"*) ;; *) continue ;; esac
    case $(ask snapshot restore --help) in *--bump-revision*) echo "$program"; exit 0 ;; esac
  done
  exit 1
)

# keep_tool MINOR: copy it from the running container, since only containerd opens an image later.
keep_tool() {
  minor=$1 kept=$(kept_tool "$1")
  # shellcheck disable=SC2046 # These paths have no spaces.
  set -- $(in_etcds_image etcdutl etcdctl)
  if ! found=$(fitting_tool "$minor" "$@" "$(command -v etcdutl)" "$kept"); then
    echo "Put the newest etcdutl of etcd ${minor:-of this node} in /usr/local/bin" >&2
    return 1
  fi
  [ "$(digest "$found")" != "$(digest "$kept")" ] || return 0
  mkdir -p "${kept%/*}" && cat "$found" >"$kept.next" && chmod 700 "$kept.next" &&
    flush "$kept.next" && mv "$kept.next" "$kept" && flush "${kept%/*}" && return 0
  rm -f "$kept.next"
  echo "Make room in $HOME_DIR, and take another backup" >&2
  return 1
}
