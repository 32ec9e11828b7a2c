# The one system that images are built on and for.
{ lib }:
{
  system = "x86_64-linux";

  # releaseOf "12.8.90" == "12.8"
  releaseOf = version: builtins.concatStringsSep "." (lib.take 2 (builtins.splitVersion version));
}
