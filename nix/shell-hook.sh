# shellcheck shell=bash disable=SC2154 # toolPath and checkoutCli come from shells.nix
export PATH="$toolPath:$PATH"

# In a checkout, `import rayflake` and the `rayflake` command run the files as they are edited.
checkout=$(git rev-parse --show-toplevel 2>/dev/null || pwd)
if [ -d "$checkout/python/rayflake" ]; then
  export PYTHONPATH="$checkout/python${PYTHONPATH:+:$PYTHONPATH}"
  export PATH="$checkoutCli/bin:$PATH"
fi
unset checkout
