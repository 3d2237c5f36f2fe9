# Print "NAME BASE64" for each of these static pods or the kubelet, with its last log lines.
#
#   last_words.sh NAME...
# shellcheck disable=SC2012 # The kubelet chooses these names, and only ls sorts by time.
last_words() {
  [ "$1" != kubelet ] || { journalctl --unit kubelet --lines 3 --output cat --no-pager; return; }
  log=$(ls -t /var/log/pods/kube-system_"$1"-*/"$1"/*.log | head -n 1)
  [ -z "$log" ] || tail -n 3 "$log" | cut -d' ' -f4-
}
for name; do echo "$name $(last_words "$name" 2>/dev/null | tail -c 4000 | base64 -w0)"; done
