# Have a kubelet load a config, and print what it says before it exits.
#
#   try_kubelet.sh KUBELET DROP_INS ARG...   standard input holds config.yaml and drop-ins/
#
# DROP_INS is the value of the variable that 1.28 and 1.29 ask for with --config-dir. The kubelet
# runs as nobody, with no network and no credentials, so it stops once it has checked its settings.
exec 3<"$1" || exit 1
alpha=$2; shift 2
folder=$(mktemp -d -p /tmp) && cd "$folder" || exit 1
trap 'rm -rf "$folder"' EXIT
trap 'exit 1' HUP INT PIPE TERM
mkdir drop-ins && unpack && chown -R 65534:65534 . || exit 1
for word; do
  shift
  case $word in --config=* | --config-dir=*) word=${word%%=*}=$folder/${word#*=} ;; esac
  set -- "$@" "$word"
done
env -i PATH="$PATH" ${alpha:+"KUBELET_CONFIG_DROPIN_DIR_ALPHA=$alpha"} timeout 30 \
  unshare --net chroot --userspec=65534:65534 / /proc/self/fd/3 "$@" \
  --kubeconfig=/none --bootstrap-kubeconfig= --root-dir=/none --cert-dir=/none 2>&1 </dev/null
