#!/usr/bin/env bash
# Lets mpirun reach this container over ssh, on port 2222. Run it in every container, with one private key as input:
#
#   docker exec -i ray bash -c "$(cat start-sshd.sh)" < cluster-key
#
# The key is both the user's and the hosts', so the containers recognise each other and nothing else.
set -euo pipefail
umask 077

ssh=~/.ssh
mkdir -p "$ssh"
cat >"$ssh/cluster-key"
ssh-keygen -y -f "$ssh/cluster-key" >"$ssh/authorized_keys"
echo "* $(<"$ssh/authorized_keys")" >"$ssh/known_hosts"
printf '%s\n' 'Port 2222' "IdentityFile $ssh/cluster-key" 'BatchMode yes' >"$ssh/config"

# With the host's network, port 22 belongs to the machine's own sshd.
/usr/sbin/sshd -p 2222 -h "$ssh/cluster-key" -o "PidFile=$ssh/sshd.pid" \
  -o PasswordAuthentication=no -o KbdInteractiveAuthentication=no
