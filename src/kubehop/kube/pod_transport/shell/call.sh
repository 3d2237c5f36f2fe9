# Run scripts one after another, and frame their output so that a lost end cannot pass for success.
#
#   call.sh POD   for each call, descriptor 3 holds:
#
#   kubehop TOKEN SIZE        50 bytes, which the first mark answers
#   LENGTH SCRIPT ARG... }    SIZE bytes, quoted for the shell
#   the input                 LENGTH bytes
#
# Each stream is printed between two marks. Standard error ends with the exit status in three
# digits, and the SHA-256 of standard output.
pod=$1
mark() { printf '\001%s%s' "$token" "$1"; printf '\001%s%s' "$token" "$1" >&2; }

# A caller can vanish without hanging up.
receive() { timeout 60 dd bs="$1" count=1 iflag=fullblock status=none <&3; }

call() (
  length=$1 script=$2
  shift 2
  # This tells keep_alive.sh that the pod is in use.
  exec 6>>"/run/kubehop-$pod"
  flock --shared 6
  {
    outcome=$(
      {
        head -c "$length" <&3 2>/dev/null | {
          sh -c "$script" kubehop "$@" 3<&- 4>&- 5>&- 6>&-
          printf %03d $? >&5
          [ "$length" = 0 ] || cat >/dev/null # What it has not read is not the next call.
        } | tee /dev/fd/4 | sha256sum
      } 5>&1
    )
    printf %.67s "$outcome" >&2
  } 4>&1 | cat
)

# As at a login. A runtime's limit can be a billion, and rpm closes every descriptor up to it.
# shellcheck disable=SC3045 # dash, bash and busybox all have it.
ulimit -S -n 1024

# A login gets these from PAM, and downloads and package managers need them.
[ ! -r /etc/environment ] || while IFS='=' read -r name value || [ -n "$name" ]; do
  case ${name#export } in http_proxy | https_proxy | no_proxy | HTTP_PROXY | HTTPS_PROXY | NO_PROXY)
    value=${value#[\"\']}
    export "${name#export }=${value%[\"\']}"
    ;;
  esac
done </etc/environment

# A runtime can drop the end of the output when a process exits. This waits for the caller instead.
serve() {
  while header=$(receive 50); do
    case $header in "kubehop "*) header=${header#* } ;; *) break ;; esac
    token=${header%% *}
    mark '('
    eval "{ call $(receive "${header##* }")" || break # A call that is cut short lacks its brace.
    mark ')'
  done
}

# End as soon as the caller hangs up, even during a call. Only then does a runtime close the output.
# A script would otherwise block on it forever, perhaps with a snapshot of etcd open.
exec 4>&1
{
  { cat <&3; echo >&5; } | { serve 3<&0 >&4 4>&- 5>&-; echo >&5; } &
} 5>&1 | read -r _
