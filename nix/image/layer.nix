# buildLayer project name { ... }: one compressed layer, with the summary of its files that the audit reads.
#   packages   conda packages; with `activate`, the summary also has the variables that their scripts set
#   wheels     wheels to install, as `installWheel` specifies them
#   trees      store paths as { source, target, owner }
#   files      a table of files, as for writeFiles
#   archives   downloads to unpack, as { source, target, strip, links, ownFiles }
#   step       what a step wrote, as { name, result }
#   compile    folders of Python to byte-compile
{ lib, imagePart, tools }:
project: name: { packages ? [ ], activate ? false, wheels ? [ ], trees ? [ ], files ? { }, archives ? [ ], step ? null, compile ? [ ] }:
let inherit (project.settings) lazy; in
imagePart project {
  name = lib.storeName "layer-${name}";
  module = if step != null then "rayflake_builders.step.layer" else if lazy then "rayflake_builders.lazy.layer" else "rayflake_builders.image.layer";
  spec = {
    inherit name packages wheels trees files archives step compile;
    inherit (project.settings) compression;
    # containerd takes twice as long to unpack a long window, so it is only for the two layers that it shrinks most.
    longWindow = project.settings.compression == "zstd" && builtins.elem name [ "cuda" "cusolver" ];
    python = if compile == [ ] then null else project.python;
    libraries = lib.optional (wheels != [ ]) tools.installer ++ lib.optional lazy tools.flatbuffers;
    startProfile = if lazy then ./start-profile.json else null;
    shell = if activate then tools.shell else null;
  };
}
