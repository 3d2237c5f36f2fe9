# What a restore asks of a node outside its jobs.
#
#   restoring.sh read KUBELET   print four lines: the state, the machine, the kubelet, its version
#   restoring.sh done RESTORE   close that restore
#   restoring.sh kube ARG...    run kubectl, with an empty object as its input
RESTORE=$HOME_DIR/restore
verb=$1; shift
case $verb in
  read)
    kubelet=${1:-$(cat "$RESTORE/kubelet-path" 2>/dev/null)}
    printf '%s\n' "$(cat "$RESTORE/state" 2>/dev/null)" "$(uname -m)" "$kubelet" \
      "$(env -i timeout 20 "$kubelet" --version 2>/dev/null </dev/null)"
    ;;
  done)
    [ "$(cat "$RESTORE/state")" = "$1 started" ] || exit 0
    echo "$1 done" >"$RESTORE/state.next" && sync "$RESTORE/state.next" &&
      mv "$RESTORE/state.next" "$RESTORE/state" && sync "$RESTORE"
    ;;
  kube) echo '{}' | kube --request-timeout=5s "$@" ;;
esac
