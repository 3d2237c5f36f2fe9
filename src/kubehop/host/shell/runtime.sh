# Look at containerd, or get ready to move it. Neither touches what runs.
#
#   runtime.sh look SOCKET                     "NAME BASE64" lines
#   runtime.sh fetch MANAGER PACKAGE VERSION   begin anew; MANAGER is empty for an archive
#   runtime.sh try PROGRAM                     standard input holds the config that it will get
say() { printf '%s ' "$1"; shift; "$@" 2>/dev/null | base64 -w0; echo; }
present_settings() { kept_settings "/proc/$(containerd_pid)/exe" "$(containerd_config)"; }

case $1 in
  look)
    say program containerd_path
    say owner containerd_owner
    say path containerd_config
    say config cat "$(containerd_config)"
    say settings present_settings
    say deprecations timeout 20 ctr --address "$2" deprecations list --format json
    ;;
  fetch)
    rm -rf "$RUNTIME"
    mkdir -p "$RUNTIME/old" "$RUNTIME/new" && cd "$RUNTIME" && present_settings >settings || exit 1
    [ -z "$2" ] || "fetch_$2" "$3" "$4" >&2 </dev/null
    ;;
  try)
    folder=$(dirname "$(containerd_config)") # Its imports may be relative.
    [ -d "$folder" ] || folder=$RUNTIME
    trial=$folder/.kubehop-trial
    trap 'rm -f "$trial"' EXIT
    cat >"$trial" || exit 1
    # A package may need a library that comes with it. The job then makes this check.
    ! "$2" --version >/dev/null 2>&1 || keeps_settings "$2" "$trial"
    ;;
esac
