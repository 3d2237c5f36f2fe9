# Make a joining control-plane node's certificates and kubeconfigs, in a job's folder.
#
# Inputs: `kubeadm` names the program, and `config.yaml` is its config. `stale` lists files that an
# earlier life of the machine may have left. `servers` has lines of "NAME CLUSTER URL".
set -e
kubeadm() { env -i PATH="$PATH" "$(cat kubeadm)" "$@" --config config.yaml </dev/null; }

while IFS= read -r file; do rm -f "$file"; done <stale
kubeadm init phase certs all
while read -r name cluster server; do
  kubeadm init phase kubeconfig "$name"
  kube --kubeconfig="/etc/kubernetes/$name.conf" config set-cluster "$cluster" --server="$server" \
    </dev/null
done <servers
flush_disk /etc/kubernetes "$(cat pki-dir)"
