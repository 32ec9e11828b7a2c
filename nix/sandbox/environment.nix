# sandboxEnvironment prefix folders: the variables under which ordinary build scripts run in the sandbox,
# with the conda prefix standing in for /usr and the folders' programs first on PATH.
{ seed }:
prefix: folders:
let
  usualPaths = derivation {
    name = "usual-paths.so";
    system = "x86_64-linux";
    builder = "${prefix}/bin/gcc";
    PATH = "${prefix}/bin";
    args = [
      "-O1" "-Wall" "-Wextra" "-Werror" "-Wno-nonnull-compare" "-shared" "-fPIC" "-o" (placeholder "out") ./usual-paths.c
      ''-DPREFIX="${prefix}"''
      ''-DLOADER="${seed.loader}"''
      ''-DLIBRARY_PATH="${prefix}/lib:${seed.glibc}"''
    ];
  };
in
{
  LD_PRELOAD = "${usualPaths}";
  PATH = builtins.concatStringsSep ":" (map (folder: "${folder}/bin") (folders ++ [ prefix ]));
}
