# Whether the last job is a swap that ended `stuck`, and still has something to put back or start.
# It has not once somebody has changed or removed one of its files, or stopped the kubelet: the
# node is then in their hands.
is_stuck() (
  cd "$JOB" 2>/dev/null && [ -e restart ] && [ "$(tail -n 1 journal)" = "end stuck" ] || exit 1
  [ "$(systemctl is-active kubelet)" != inactive ] || exit 1
  [ ! -e kubelet-root ] || PODS=$(cat kubelet-root)/pods
  ended=$(stat -c %Y journal) parts=$(cat restart) unfinished='' laid=''
  while read -r verb part _; do
    case $verb in stopping) laid='' ;; laid) laid="$laid $part" ;; esac
  done <journal

  for named in files/*.path packages/kubelet.path; do
    entry=${named%.path}
    # A file that the job only removes is the kubelet's own to write again.
    [ -e "$entry.new" ] || [ "$named" -ef packages/kubelet.path ] || continue
    path=$(cat "$named")
    if [ -e "$path" ]; then
      [ "$(stat -L -c %Z "$path")" -le "$ended" ] || exit 1
    else
      case "$laid " in *" ${entry#files/} "*) exit 1 ;; esac
    fi
    [ "$(digest "$path")" = "$(digest "$entry.old")" ] || unfinished=yes
  done
  for part in $parts; do [ -n "$(pod_pids "$part")" ] || unfinished=yes; done
  [ -n "$unfinished" ] || [ "$(kubelet_pid)" = 0 ]
)
