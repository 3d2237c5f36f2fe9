# The main process of a node's pod. It ends, and removes the pod, once no call has come for a while.
#
#   keep_alive.sh NAMESPACE POD SECONDS
in_use=/run/kubehop-$2
trap 'rm -f "$in_use"; exit 0' TERM
while :; do
  sleep "$3" &
  wait
  [ -e "$in_use" ] || break
  flock --nonblock "$in_use" rm -f "$in_use"
done
# A kubelet may delete the pods of its own node. If this fails, the next command removes the pod.
kube --kubeconfig=/etc/kubernetes/kubelet.conf --request-timeout=10s \
  delete --raw "/api/v1/namespaces/$1/pods/$2" >/dev/null 2>&1 || :
