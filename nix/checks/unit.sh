# shellcheck shell=bash disable=SC2154 # the variables come from default.nix
export AWS_EC2_METADATA_DISABLED=true HYPOTHESIS_STORAGE_DIRECTORY=$TMPDIR/hypothesis
cd "$source" || exit
PYTHONPATH=$source/python pytest -q -p no:cacheprovider --numprocesses=auto --maxprocesses=4 --durations=10 tests/unit
touch "$out"
