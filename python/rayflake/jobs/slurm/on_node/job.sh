# shellcheck shell=bash disable=SC2154

# Runs node.py in the image, with the mounts that `shown` lists as SOURCE:TARGET:MODE.
in_image() {
  local each options=() program=(/usr/bin/python -I /.rayflake/job/node.py "${try##*/}" "$@")
  shown+=("$job:/.rayflake/job:rw" "$local/node:/.rayflake/node:rw")
  if [ "$runtime" = apptainer ]; then
    for each in "${shown[@]}"; do options+=(--bind "$each"); done
    ((${SLURM_GPUS_ON_NODE:-0})) && options+=(--nv)
    apptainer --silent exec --cleanenv --no-eval --no-mount home,tmp,cwd,hostfs --pwd / "${options[@]}" \
      "$local/image" "${program[@]}"
  else
    for each in "${shown[@]}"; do options+=(--mount "${each%:*}:none:x-create=auto,rbind,${each##*:}"); done
    export NVIDIA_VISIBLE_DEVICES=void NVIDIA_DRIVER_CAPABILITIES=compute,utility
    ((${SLURM_GPUS_ON_NODE:-0})) && NVIDIA_VISIBLE_DEVICES=all
    enroot start --rc "$local/rc" "${options[@]}" image "${program[@]}"
  fi
}

# As in a pod, the code, the home and /tmp are this node's own, and can be written.
as_the_job() {
  shown=("$local/node/workspace:/workspace:rw" "$local/node/home:$home:rw" "$local/node/tmp:/tmp:rw")
  shown+=("$local/node/var-tmp:/var/tmp:rw" "${mounts[@]}")
  in_image "$@"
}

# The runtime keeps its files in the node's folder, which goes when the job ends.
use_folder() {
  local=$1
  export APPTAINER_TMPDIR=$local ENROOT_{DATA,CACHE,TEMP}_PATH="$local" ENROOT_RUNTIME_PATH=$local/enroot
  export ENROOT_{MOUNT_HOME,REMAP_ROOT,RESTRICT_DEV,LOGIN_SHELL}=n
}

open_the_base() {
  if [ "$runtime" = enroot ]; then
    # In place of the image's entrypoint, which KubeRay leaves out too.
    echo 'exec "$@"' >"$local/rc"
    enroot create --name image "$base" &>"$local/create.log" || ! cat "$local/create.log"
  elif [ -r /dev/fuse ] && [ -w /dev/fuse ]; then
    ln -s "$base" "$local/image"
  else
    # Without FUSE, Apptainer can't mount it.
    apptainer --silent build --sandbox "$local/image" "$base"
  fi
}

leave_the_node() {
  [ -e "$try/began.$SLURM_NODEID" ] ||
    echo "container $runtime could not start the image on $SLURMD_NODENAME" >"$try/fault.$SLURM_NODEID"
  touch "$try/left.$SLURM_NODEID"
  # The job's own files go first: Slurm may kill this shell before a slow disk has deleted an unpacked image.
  [ -z "$local" ] || rm -rf "$local/node" "$local" 2>/dev/null || { chmod -R u+rwx "$local" && rm -rf "$local"; }
  exit 0
}

# node.py reads the note, and has Ray stop the command. Until it runs, there is nothing to save.
pass_the_signal_on() {
  touch "$try/signalled"
  [ -e "$try/began.$SLURM_NODEID" ] || kill -- "-$!" 2>/dev/null
}

on_each_node() {
  local name temporary=${SLURM_TMPDIR:-${TMPDIR:-/tmp}}
  local=
  trap leave_the_node EXIT
  trap exit TERM INT
  use_folder "$(mktemp -d "$temporary/rayflake-$SLURM_JOB_ID@$SLURMD_NODENAME.XXXXXX")"
  [ -n "$local" ] && mkdir "$local/node" || exit
  # A job that is killed outright leaves its folder, which the next one removes. The lock says that it is in use.
  exec 9<"$local" && flock --shared 9 &&
    find "$temporary/" -maxdepth 1 -name "rayflake-*@$SLURMD_NODENAME.??????" -uid "$UID" -mmin +1 \
      -exec flock --nonblock {} rm -rf {} \;
  printf '%s\n' "$SLURMD_NODENAME" "$local" >"$try/node.$SLURM_NODEID"
  # In a file, since anyone can read a command line.
  for name in "${!SLURM@}" CUDA_VISIBLE_DEVICES "${passed[@]}"; do
    [ -v "$name" ] && printf '%s=%s\0' "$name" "${!name}"
  done >"$local/node/variables"
  shown=("$code:/.rayflake/code:ro")
  # With cgroups, Slurm signals this shell alone, which runs no trap while a program is in its foreground.
  trap pass_the_signal_on TERM INT
  set -m
  (
    trap exit TERM INT
    open_the_base && in_image prepare && as_the_job run "$command"
  ) &
  set +m
  until wait; do :; done
  # A program that was being forked as the signal came has missed it.
  [ -e "$try/began.$SLURM_NODEID" ] || kill -KILL -- "-$!" 2>/dev/null
}

# For `rayflake shell`.
beside_the_job() {
  use_folder "$(tail -n 1 "$try/node.$1")"
  as_the_job enter "${TERM:-dumb}" "${@:2}"
}

is_preempted() {
  [[ $(SLURM_TIME_FORMAT=standard squeue --noheader --jobs="$SLURM_JOB_ID" --Format=PreemptTime) = [0-9]* ]]
}

in_the_allocation() {
  local status=1 is_cancelled=0 retried
  try=$job/tries/$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}
  trap 'touch "$try/time-is-up"' USR1
  trap 'is_cancelled=1; touch "$try/cancelled"' TERM
  if ((${SLURM_RESTART_COUNT:-0})); then
    echo "rayflake: The job was requeued, and starts again."
  elif [ -d "$job/tries" ]; then
    echo "rayflake: The job was submitted again, and keeps its output folder."
  fi
  mkdir -p "$try" && cp "$0" "$try/script" || exit
  # A task fails only if it is killed or can't read the script. It then leaves no note, and the others would wait for it.
  srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --whole --cpu-bind=none --mpi=none --export=ALL \
    --kill-on-bad-exit=1 --wait=0 --quiet --unbuffered --input=none bash "$try/script" node "$try" &
  until wait; do :; done
  [ -s "$try/status" ] && status=$(<"$try/status")
  # A preemption's grace time begins with a signal to the nodes alone. Slurm 22 requeues no job that ends within it.
  if ((status && !is_cancelled)) && is_preempted; then
    until ((is_cancelled)); do sleep 1 & wait; done
  fi
  shopt -s nullglob
  retried=("$job/tries/$SLURM_JOB_ID".*/retried)
  if ((status && !is_cancelled && ${#retried[@]} < retries)); then
    touch "$try/retried"
    # Slurm now ends this script.
    if scontrol requeue "$SLURM_JOB_ID"; then
      sleep 60 &
      wait
    elif ((!is_cancelled)); then
      rm "$try/retried"
    fi
  fi
  touch "$try/over"
  exit "$status"
}

try=${2:-}
case ${1:-} in
node) on_each_node ;;
enter) beside_the_job "${@:3}" ;;
*) in_the_allocation ;;
esac
