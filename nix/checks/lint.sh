# shellcheck shell=bash disable=SC2154 # the variables come from default.nix
cp -r --no-preserve=mode "$source" project
cd project || exit

ruff check --no-cache .
ruff format --no-cache --check .

{
  find . -name '*.sh'
  grep -rlE '^#!.*\b(ba)?sh\b' bootstrap .ci .github nix/image/rootfs
} | sort -u | xargs shellcheck

find .github/workflows -name '*.yml' -exec actionlint {} +

cp -r --no-preserve=mode "$vendor" go/vendor
test -z "$(gofmt -l go/*.go | tee /dev/stderr)"
(cd go && CGO_ENABLED=0 GOTOOLCHAIN=local go vet .)

touch "$out"
