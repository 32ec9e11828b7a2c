# shellcheck shell=bash disable=SC2154 # the variables come from default.nix
python "$source/nix/checks/size.py" "$image"
touch "$out"
