# Keep a backup on this node's disk.
#
#   keep_backup.sh list
#   keep_backup.sh prepare KIB NAME...        remove those backups; fail if KIB do not fit then
#   keep_backup.sh receive NAME FILE DIGEST   standard input holds the file
#   keep_backup.sh finish NAME
mkdir -p "$HOME_DIR/backups" && cd "$HOME_DIR/backups" || exit 1
how=$1
shift
case $how in
  list) ls ;;
  prepare)
    needed=$1
    shift
    rm -rf --one-file-system -- ./*.partial "$@"
    # The kubelet starts to free the disk when 15% are left, and etcd may share it.
    df -k --output=size,avail . | tail -n 1 | {
      read -r size free
      [ $((free - needed)) -gt $((size * 15 / 100)) ]
    } || { echo "it would leave less than 15% of the disk of $PWD free" >&2; exit 1; }
    ;;
  receive)
    mkdir -p "$1.partial" || exit 1
    dd of="$1.partial/$2" bs=2M iflag=fullblock oflag=dsync status=none || exit 1
    [ "$(digest "$1.partial/$2")" = "$3" ] || { echo "$2 did not arrive whole" >&2; exit 1; }
    ;;
  finish) [ -d "$1" ] || { mv "$1.partial" "$1" && flush "$1" .; } ;;
esac
