# shellcheck shell=bash disable=SC2154 # the variables come from default.nix
cd "$source" || exit
NIX_ANSWERS=$answersPath pytest -q -p no:cacheprovider tests/nix
touch "$out"
