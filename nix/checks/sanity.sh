# shellcheck shell=bash disable=SC2154 # the variables come from default.nix
# Unpacks the image's real layers and runs tests/sanity inside them. The root stays out of the output: it is 8 GB.
python "$enterRoot" --probe

mkdir root
for layer in $layers; do
  zstd -dcq --long=27 "$layer/layer" | tar -xp --no-same-owner --warning=no-timestamp -C root 2> >(grep -v 'Removing leading' >&2)
done

suite=root/tmp/suite
cp -r --no-preserve=mode "$source" $suite
for wheel in $runner; do
  cp -rT --no-preserve=mode "$wheel"/lib/python3.*/site-packages $suite/runner
done
# A container engine provides these.
printf '127.0.0.1 localhost\n' >root/etc/hosts

# pytest is on this one process's path, so that what the tests start sees the image alone.
python "$enterRoot" root "$image" python -c '
import sys
sys.path += ["/tmp/suite/runner", "/tmp/suite/tests"]
import pytest
sys.exit(pytest.main(["-q", "-ra", "--durations=10", "-p", "no:cacheprovider", "/tmp/suite/tests/sanity"]))'

touch "$out"
