# Run one script, and frame its output so that a lost end cannot pass for success.
#
#   call.sh POD TOKEN LENGTH SCRIPT ARG...   descriptor 3 holds LENGTH bytes of input
#
# Each stream is printed between two marks. Standard error ends with the exit status in three
# digits, and the SHA-256 of standard output.
pod=$1 token=$2 length=$3 script=$4
shift 4
mark() { printf '\001%s%s' "$token" "$1"; printf '\001%s%s' "$token" "$1" >&2; }

# This tells keep_alive.sh that the pod is in use.
exec 6>>"/run/kubehop-$pod"
flock --shared 6

mark '('
{
  outcome=$(
    {
      {
        head -c "$length" <&3 2>/dev/null | sh -c "$script" kubehop "$@" 3<&- 4>&- 5>&- 6>&-
        printf %03d $? >&5
      } | tee /dev/fd/4 | sha256sum
    } 5>&1
  )
  printf %.67s "$outcome" >&2
} 4>&1 | cat
mark ')'

# A runtime can drop the end of the output when a process exits. So let the caller hang up first.
exec timeout 30 cat <&3 >/dev/null 6>&-
