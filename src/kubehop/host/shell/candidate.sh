# Print this machine's name, and then the address from which it reaches each of those given.
#
#   candidate.sh ADDRESS...
uname -n
for address; do
  source='' before=''
  for word in $(ip -o route get "$address" 2>/dev/null); do
    [ "$before" != src ] || source=$word
    before=$word
  done
  echo "$source"
done
