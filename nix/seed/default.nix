# The seed: the only store paths that come from outside Nix. `bootstrap` adds them; these derivations just name them.
{}:
let
  pinned = builtins.fromJSON (builtins.readFile ./seed.json);

  part = { name, narHash, ... }: derivation {
    inherit name;
    # Nix quotes this when it finds that it cannot build the path.
    system = "machine with rayflake's seed: run ./bootstrap (or `nix run FLAKE#bootstrap`) first";
    builder = "none";
    outputHash = narHash;
    outputHashAlgo = "sha256";
    outputHashMode = "recursive";
  };
in
rec {
  builder = part pinned.builder;
  fetcher = part pinned.fetcher;
  glibc = "${builder}/x86_64-conda-linux-gnu/sysroot/lib64";
  loader = "${glibc}/ld-linux-x86-64.so.2";
}
