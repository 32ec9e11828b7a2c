# shellcheck shell=bash
# The inside of other_machine.py. Every change stays in $FOLDER, and the daemon ends with this script.
set -euo pipefail

overlay() {
  mkdir -p "$FOLDER/upper$1" "$FOLDER/work$1"
  mount -t overlay overlay -o "lowerdir=$1,upperdir=$FOLDER/upper$1,workdir=$FOLDER/work$1" "$1"
}

overlay /etc
if [ "$EMPTY_STORE" ]; then
  mkdir "$FOLDER/nix"
  mount --bind "$FOLDER/nix" /nix
else
  overlay /nix
fi
chmod 755 "$FOLDER"
mount --bind "$FOLDER" /mnt

groupadd nixbld
for number in 1 2; do
  useradd --system --no-log-init --gid nixbld --groups nixbld "nixbld$number"
done
useradd --no-log-init --uid 4242 --no-create-home --home-dir /mnt/home visitor
chown -R visitor /mnt/home

# Flakes are off, as they are in Debian's own configuration.
cat >/etc/nix/nix.conf <<CONF
build-users-group = nixbld
sandbox = true
substituters =
max-jobs = 2
cores = 1
CONF
# Debian's later Nix gives the sandbox a /bin/sh, and looks for it where it would be installed.
shell=$(dirname "$(readlink -f "$(command -v nix)")")/bash-static
[ ! -e "$shell" ] || echo "sandbox-paths = /bin/sh=$shell" >>/etc/nix/nix.conf
mkdir -p /nix/var/nix/daemon-socket
nix-daemon 2>/mnt/daemon.log &
until [ -S /nix/var/nix/daemon-socket/socket ]; do
  kill -0 $! || { cat /mnt/daemon.log >&2; exit 1; }
  sleep 0.1
done

cd /mnt/home
umask 077
setpriv --reuid visitor --regid visitor --clear-groups \
  env HOME=/mnt/home USER=visitor TZ=Pacific/Kiritimati LC_ALL=C PYTHONPATH=/mnt/flake/python \
  bash -ec "rayflake() { \"\$CLI_PYTHON\" -m rayflake \"\$@\"; }; $1"
