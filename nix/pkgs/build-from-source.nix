# buildFromSource { ... }: an upstream release, compiled for its prefix in the image. The result holds that prefix's files.
#   release  { version, file, url } with the file's `sha256`, or with the `narHash` of its unpacked folder
#   steps    shell lines that build it and install it below $DESTDIR
#   inputs   folders whose bin/ is on PATH, and whose lib/ the image will have too
#   against  the parts and native packages that it is compiled against, by name; built-with.json has their versions
#   expect   what its files must be like; python/rayflake_builders/pkgs/checks.py has the keys
{ lib, efaParts, fetch, project, runPython, runScript, tools }:
{ name, release, steps, expect, inputs ? [ ], against ? { } }:
let
  inherit (efaParts.${name}) prefix;
  builtWith = builtins.mapAttrs (_: other: other.version)
    (lib.filterAttrs (_: other: other != null) (against // { inherit (project.native.packages) gcc; }));
  oldest = (builtins.fromJSON (builtins.readFile ./built-with.json)).${name}.oldest;
  tooOld = lib.findFirst (other: builtins.compareVersions builtWith.${other} oldest.${other} < 0) null (builtins.attrNames oldest);

  source = fetch (removeAttrs release [ "version" ] // { kind = "release"; });

  compiled = runScript {
    name = "${name}-${release.version}-compiled";
    script = ./compile.sh;
    inherit (project) prefix;
    inherit source;
    path = inputs;
    part = name;
    installPrefix = prefix;
    steps = builtins.concatStringsSep "\n" steps;
    ACLOCAL_PATH = "${project.prefix}/share/aclocal";
    SOURCE_DATE_EPOCH = "1";
    # nvcc otherwise puts its process id in the object file.
    NVCC_APPEND_FLAGS = "--objdir-as-tempdir";
  };
in
if tooOld != null then
  lib.fail "${name} ${release.version} needs ${tooOld} ${oldest.${tooOld}} or later, not ${builtWith.${tooOld}}. Raise it in ${
    if against.${tooOld} ? builtWith then "nix/pkgs/releases.json" else "`native-packages`, and run `rayflake lock`"}."
else runPython {
  name = "${name}-${release.version}";
  module = "rayflake_builders.pkgs.part";
  allowedReferences = [ ];
  spec = {
    inherit name compiled expect prefix;
    inherit (tools) patchelf;
    toolchain = project.prefix;
    libraryPath = map (input: "${input}/lib") (inputs ++ [ project.prefix ]);
  };
} // {
  inherit builtWith compiled prefix source;
  inherit (release) version;
}
