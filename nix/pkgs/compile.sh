# shellcheck shell=bash disable=SC2154 # the variables come from build-from-source.nix
mkdir source
if [ -d "$source" ]; then
  cp -r "$source/." source
else
  tar --extract --file "$source" --directory source --strip-components 1 --no-same-owner
fi
chmod -R u+w source
cd source || exit

jobs=$((NIX_BUILD_CORES ? NIX_BUILD_CORES : $(nproc)))
export DESTDIR=$out CONFIG_SHELL=$BASH MAKEFLAGS=-j$jobs
eval "$steps"

find . -maxdepth 1 -type f -regex './\(COPYING\|LICENSE\|NOTICE\).*' \
  -exec install -D -m 644 -t "$out$installPrefix/share/licenses/$part" {} +
