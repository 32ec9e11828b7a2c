# shellcheck shell=bash disable=SC2154 # the variables come from default.nix
cd "$source" || exit
mypy --cache-dir "$TMPDIR/mypy"
PYTHONPATH=python lint-imports --no-cache
touch "$out"
