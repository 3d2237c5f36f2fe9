set -e
user="{{ user }}" key="{{ key }}" bastion="{{ bastion or '' }}"
useradd --create-home --shell /bin/bash --password '*' "$user"
install --directory --mode=700 --owner="$user" "/home/$user/.ssh"
keys=/home/$user/.ssh/authorized_keys
if [ -n "$bastion" ]; then
    echo "from=\"$bastion\" $key" >"$keys"
    echo "$user ALL=(ALL) NOPASSWD: ALL" >"/etc/sudoers.d/$user"
    chmod 440 "/etc/sudoers.d/$user"
else
    echo "$key" >"$keys"
fi
chown "$user" "$keys"
