# Whether the last job is a swap that ended `stuck`, and still has something to put back or start.
# Once somebody has changed one of its files, the node is in their hands and it has not.
is_stuck() (
  cd "$JOB" 2>/dev/null && [ -e restart ] && [ "$(tail -n 1 journal)" = "end stuck" ] || exit 1
  [ ! -e kubelet-root ] || PODS=$(cat kubelet-root)/pods
  ended=$(stat -c %Y journal) unfinished=''
  for named in files/*.path packages/kubelet.path; do
    entry=${named%.path}
    # A file that the job only removes is the kubelet's own to write again.
    [ -e "$entry.new" ] || [ "$named" -ef packages/kubelet.path ] || continue
    path=$(cat "$named")
    [ ! -e "$path" ] || [ "$(stat -L -c %Z "$path")" -le "$ended" ] || exit 1
    [ "$(digest "$path")" = "$(digest "$entry.old")" ] || unfinished=yes
  done
  parts=$(cat restart)
  for part in $parts; do [ -n "$(pod_pids "$part")" ] || unfinished=yes; done
  [ -n "$unfinished" ] || [ "$(kubelet_pid)" = 0 ]
)
