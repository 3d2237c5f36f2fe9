# One page of etcd's keys, each with only the start of its value, one field a line.
#
#   heads.sh REQUEST KUBECTL_ARGUMENT...
request=$1; shift
{ echo "$request" | kube --request-timeout=60s "$@" create --raw /v3/kv/range -f - || echo ,failed; } |
  tr , '\n' | cut -c1-1024
