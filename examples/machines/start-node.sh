#!/usr/bin/env bash
# Starts this machine's Ray node, as a container of the ec2 image. Arguments go to `docker run`.
#
#   IMAGE           the image
#   RAY_AUTH_TOKEN  the cluster's token, the same on every machine
#   HEAD            the head's address; leave it empty on the head
#   REQUIRE         what `rayflake doctor` must find before Ray starts, such as gpu,efa
#   CONTAINER       the container's name (default: ray)
#   ENGINE          docker (the default) or podman
set -euo pipefail

: "${IMAGE:?set IMAGE to the ec2 image}"
: "${RAY_AUTH_TOKEN:?set RAY_AUTH_TOKEN to the same secret on every machine, such as the output of: openssl rand -hex 32}"
export RAY_AUTH_TOKEN
engine=${ENGINE:-docker}
container=${CONTAINER:-ray}

# Ray's object store and NCCL's buffers live in /dev/shm, of which a container gets 64 MB unless told otherwise.
half_of_memory=$(awk '$1 == "MemTotal:" { print int($2 / 2048) "m" }' /proc/meminfo)
options=(--network=host --shm-size="$half_of_memory" --ulimit=nofile=65536:65536 --env=RAY_AUTH_TOKEN)
if nvidia-smi -L >/dev/null 2>&1; then
  cdi=--device=nvidia.com/gpu=all
  if refusal=$("$engine" run --rm "$cdi" "${options[@]}" "$@" "$IMAGE" true 2>&1); then
    options+=("$cdi")
  elif [[ $("$engine" --version) == podman* ]]; then
    # podman 4 takes --gpus, and ignores it.
    echo "$refusal
start-node.sh: podman could not start the image with this machine's GPUs. If it names CDI above, run:
  sudo nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml
For a podman before 5.1 and a toolkit from 1.19.1 on, add: --feature-flag=no-additional-gids-for-device-nodes" >&2
    exit 1
  else
    # With --gpus alone, the container loses its GPUs at the next `systemctl daemon-reload`.
    read -ra devices <<<"$(find /dev -maxdepth 1 -name 'nvidia*' -xtype c -printf '--device=%p ')"
    options+=(--gpus=all "${devices[@]}")
  fi
fi
if [[ -d /dev/infiniband ]]; then
  options+=(--device=/dev/infiniband --ulimit=memlock=-1:-1)
fi

command=(ray start --block --metrics-export-port=8080)
if [[ -n ${HEAD:-} ]]; then
  command+=(--address="$HEAD:6379")
else
  command+=(--head --port=6379)
fi

if [[ -n ${REQUIRE:-} ]]; then
  "$engine" run --rm "${options[@]}" "$@" "$IMAGE" rayflake doctor --require "$REQUIRE"
fi
# A worker that starts long before its head gives up, and the restart tries again. Stopping waits out Ray's drain.
"$engine" run --detach --name="$container" --restart=unless-stopped --stop-timeout=60 \
  "${options[@]}" "$@" "$IMAGE" "${command[@]}"
