# Make certificates, in a job's folder, with the kubeadm that the file `kubeadm` names.
set -e
kubeadm() { env -i PATH="$PATH" "$(cat kubeadm)" "$@"; }

pki=$(cat pki-dir)

# each COMMAND: run it on every file that a renewal rewrites.
each() {
  for file in "$pki"/*.crt "$pki"/*.key "$pki"/etcd/* /etc/kubernetes/*.conf; do
    case $file in *ca.key | */sa.key) ;; *) [ ! -f "$file" ] || "$1" "$file" ;; esac
  done
}

# The old content waits beside each file, so that putting it back needs no free space.
spare_of() { real=$(readlink -f "$1"); spare=${real%/*}/.kubehop-before-${real##*/}; }
keep() { spare_of "$1"; cp -p "$real" "$spare"; }
restore() { spare_of "$1"; [ ! -e "$spare" ] || mv -f "$spare" "$real"; }
discard() { spare_of "$1"; rm -f "$spare"; }

# kubeadm writes in place, so a failure or a power cut can leave a key without its certificate.
# It passes over those whose CA has no key here.
if [ -e renew.yaml ]; then
  [ ! -e renewing ] || each restore
  rm -f renewing
  flush .
  trap 'each discard' EXIT
  each keep
  flush_disk /etc/kubernetes "$pki"
  : >renewing
  flush .
  # `renew-only` names one certificate to renew, and `renew-later` one kubeconfig to leave as it is.
  kubeadm certs renew "$(cat renew-only 2>/dev/null || echo all)" --config renew.yaml ||
    { each restore; exit 1; }
  [ ! -e renew-later ] || restore "/etc/kubernetes/$(cat renew-later)"
  flush_disk /etc/kubernetes "$pki"
  rm renewing
  flush .
fi

# Renewal copies the old names, so new ones need a new certificate. It is made beside the live
# one, which lets the swap put it in place and take it back like any other file.
for config in reissue/*.yaml; do
  [ -e "$config" ] || continue
  name=${config#reissue/}; name=${name%.yaml}
  rm -rf pki
  mkdir -p pki/etcd
  for file in ca.crt ca.key etcd/ca.crt etcd/ca.key; do ln -s "$pki/$file" "pki/$file"; done
  kubeadm init phase certs "$name" --config "$config"
  for kind in crt key; do cp "pki/$(echo "$name" | tr - /).$kind" "files/$name-$kind.new"; done
done
