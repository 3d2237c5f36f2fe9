# Run scripts side by side, and print what each says as "NUMBER out|err BASE64" lines.
#
#   batch.sh [INPUT COUNT SCRIPT ARG...]...   INPUT is base64; COUNT counts SCRIPT and its ARGs
#
# It needs no file, so it works on a full disk. Lines are short enough to be written whole.
AT_ONCE=8

tagged() { base64 -w 400 | while read -r line; do echo "$number $1 $line"; done >&3; }

run_first() {
  input=$1 count=$2 kept=0
  shift 2
  total=$#
  for word; do
    [ $kept -lt "$count" ] || break
    set -- "$@" "$word"
    kept=$((kept + 1))
  done
  shift $total
  text=$1
  shift
  {
    {
      printf %s "$input" | base64 -d 2>/dev/null | sh -c "$text" kubehop "$@" 3>&- 4>&-
      echo "$number status $?" >&3
    } 2>&1 >&4 | tagged err
  } 4>&1 | tagged out
}

exec 3>&1
echo "clock began $(date +%s%N)"
number=0
while [ $# -gt 0 ]; do
  run_first "$@" &
  shift $(($2 + 2))
  number=$((number + 1))
  [ $((number % AT_ONCE)) != 0 ] || wait
done
wait
echo "clock ended $(date +%s%N)"
