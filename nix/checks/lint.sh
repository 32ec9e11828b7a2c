# shellcheck shell=bash disable=SC2154 # the variables come from default.nix
cp -r --no-preserve=mode "$source" project
cd project || exit

ruff check --no-cache .
ruff format --no-cache --check .

{
  find . -name '*.sh'
  grep -rlE '^#!.*\b(ba)?sh\b' bootstrap .ci .github python/rayflake_make/data/rootfs
} | sort -u | xargs shellcheck

find .github/workflows examples/ci/github.yml -name '*.yml' -exec actionlint {} +

test -z "$(gofmt -l tests | tee /dev/stderr)"

touch "$out"
