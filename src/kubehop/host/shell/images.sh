# Ask about images without pulling any.

# images_held SOCKET IMAGE...: print "held IMAGE" lines. It fails if the runtime cannot be asked.
images_held() {
  socket=$1; shift
  if listed=$(timeout 30 ctr --address "$socket" --timeout 20s -n k8s.io images list -q); then
    for image in $listed; do echo "held $image"; done
  else
    cri() { timeout 10 crictl --runtime-endpoint "unix://$socket" "$@" >/dev/null; }
    cri info || return 1
    for image; do ! cri inspecti "$image" || echo "held $image"; done
  fi
}

containerd_pid() { systemctl show --property MainPID containerd 2>/dev/null | cut -d= -f2; }

containerd_config() {
  config=/etc/containerd/config.toml option=
  for word in $(tr '\0' ' ' 2>/dev/null <"/proc/$(containerd_pid)/cmdline"); do
    case $option$word in --config=* | -c=*) config=${word#*=} ;; esac
    option=
    case $word in --config | -c) option=$word= ;; esac
  done
  echo "$config"
}

# The tables of containerd's settings and the few keys that say where images come from and go.
containerd_settings() {
  dump=$(timeout 20 containerd --config "$(containerd_config)" config dump) || return 1
  printf '%s\n' "$dump" | while read -r line; do
    case $line in '['* | 'root = '* | 'config_path = '* | 'endpoint = '*) printf '%s\n' "$line" ;; esac
  done
}

# fetch_manifest IMAGE FOLDER: with containerd's own client and its proxy, storing nothing.
fetch_manifest() {
  proxies=$(tr '\0' '\n' 2>/dev/null <"/proc/$(containerd_pid)/environ")
  unset http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY
  while IFS= read -r pair; do
    case ${pair%%=*} in *_proxy | *_PROXY) export "${pair?}" ;; esac
  done <<END
$proxies
END
  timeout 10 ctr content fetch-object --hosts-dir "$2" -- "$1" >/dev/null </dev/null
}

# fetch_through IMAGE: the same, with the hosts folder that standard input holds.
fetch_through() (
  hosts=$(mktemp -d) && cd "$hosts" || exit 1
  trap 'rm -rf "$hosts"' EXIT
  unpack && fetch_manifest "$1" "$hosts"
)
