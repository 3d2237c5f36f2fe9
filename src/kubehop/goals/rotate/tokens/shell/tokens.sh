# What a node knows of service-account tokens. It prints no token.
#
#   tokens.sh mounted PODS       "POD_UID HEADER" for each token that a pod has as a file
#   tokens.sh stale ARGUMENT...  an API server's count of requests with a token that a client
#                                should have read again
verb=$1; shift
if [ "$verb" = mounted ]; then
  for file in "$1"/*/volumes/kubernetes.io~projected/*/* \
    "$1"/*/volumes/kubernetes.io~projected/*/*/*; do
    [ -f "$file" ] || continue
    start=$(head -c 200 "$file" 2>/dev/null | tr -dc 'A-Za-z0-9._-')
    uid=${file#"$1"/}
    case $start in eyJ*.*) echo "${uid%%/*} ${start%%.*}" ;; esac
  done
else
  # The metrics run to megabytes, and a node may have no grep. A failure must not read as a count.
  metrics=$(kube --request-timeout=20s "$@" get --raw /metrics </dev/null) || exit 1
  printf '%s\n' "$metrics" | LC_ALL=C sort -t ' ' -k 1,1 | LC_ALL=C join -t ' ' - /dev/fd/3 3<<NAME
serviceaccount_stale_tokens_total
NAME
fi
