# A job: `kubeadm upgrade`, and then files/ and packages/. It ends with `ok`, `failed` or `refused`.
#
# hidden/ holds ConfigMaps that must not exist while kubeadm runs. They come back whatever happens.
admin() { kube --kubeconfig /etc/kubernetes/admin.conf --namespace kube-system "$@"; }
put_back() { admin get --filename "$1" >/dev/null 2>&1 || admin create --filename "$1"; }
conclude() { [ ! -d packages ] || install_packages new || finish failed; finish ok; }

! noted "installing new packages" || conclude
[ ! -d packages ] || prepare_packages
keep_old_files
status=0
if noted running; then
  # kubeadm was cut off. Only the operator's next run knows whether the addons are still held.
  echo "kubeadm was interrupted" >report
  status=1
else
  note running
  for map in hidden/*; do
    [ ! -e "$map" ] || admin delete --ignore-not-found --filename "$map" >>report 2>&1 || status=1
  done
  [ $status != 0 ] || run_kubeadm >report 2>&1 || status=1
fi
for map in hidden/*; do
  [ ! -e "$map" ] || until put_back "$map" >/dev/null 2>&1; do sleep 1; done
done
[ $status = 0 ] || finish failed
for entry in $(entries); do place "$entry" new 2>>report || finish failed; done
conclude
