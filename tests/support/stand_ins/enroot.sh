#!/bin/bash
# A stand-in for enroot, which neither Debian nor conda-forge has. It does what enroot's src/runtime.sh does for
# `create` and `start`, with real namespaces and mounts, but runs none of its hooks. It refuses what it doesn't know.
set -eu

create() {
  [ "$1" = --name ] && [[ $2 != */* ]] && [ ! -e "$ENROOT_DATA_PATH/$2" ]
  unsquashfs -no-progress -user-xattrs -d "$ENROOT_DATA_PATH/$2" "$3"
}

# In a mount namespace. A mount is a line of fstab, with colons for its spaces.
inside() {
  local rc='' root mounts=() each source target options variables
  for each in /proc /sys /dev /etc/hosts /etc/resolv.conf; do mounts+=("$each:$each:none:x-create=auto,rbind,rw"); done
  while [[ $1 = -* ]]; do
    case $1 in
    --rc) rc=$2 ;;
    --mount) [[ $2 =~ ^[^[:space:]]+:[^[:space:]]+$ ]] && mounts+=("$2") || exit ;;
    *) echo "enroot: unknown option $1" >&2 && exit 1 ;;
    esac
    shift 2
  done
  root=$ENROOT_DATA_PATH/$1
  mount --bind "$root" "$root"
  for each in "${mounts[@]}" ${rc:+"$rc:/etc/rc:none:x-create=auto,rbind,ro"}; do
    IFS=: read -r source target _ options <<<"$each"
    [[ $options =~ ^x-create=auto,rbind,(r[ow])$ ]]
    if [ -d "$source" ]; then mkdir -p "$root$target"; elif [ ! -e "$root$target" ]; then
      mkdir -p "$root${target%/*}" && touch "$root$target"
    fi
    mount --rbind "$source" "$root$target"
    [ "${BASH_REMATCH[1]}" = rw ] || mount -o remount,bind,ro "$root$target"
  done
  mount -o remount,bind,ro "$root"
  readarray -t variables < <(grep '=' "$root/etc/environment")
  exec env -i "${variables[@]}" /usr/sbin/chroot "$root" /bin/sh /etc/rc "${@:2}"
}

case $1 in
create | inside) "$@" ;;
start) exec unshare --map-current-user --keep-caps --mount "$0" inside "${@:2}" ;;
*) exit 1 ;;
esac
