# What `rayflake build` and `fetch` evaluate. They use no flake, which would copy the whole folder into the store.
{ projectDir, pyprojectJson, image }:
with builtins;
let
  rayflake = import ../.;
  project = rayflake.loadProject { projectDir = /. + projectDir; pyproject = fromJSON pyprojectJson; };
  built = rayflake.buildImage project image;

  folderPackages = filter (package: package.source ? folder) (attrValues project.packages);
in
{
  # Asked for first and apart: it reads none of these files, so that too many can be refused before they are copied.
  files = [{ folder = projectDir; files = project.codeFiles; }]
    ++ map ({ source, ... }: { folder = toString source.folder; inherit (source) files; }) folderPackages;

  sbom = { inherit (built.sbom) drvPath; path = built.sbom.outPath; };

  plan = {
    inherit (built) imageName;
    oci = built.oci.outPath;
    copyTo = "${built.copyTo}/bin/copy-to";
    go = rayflake.tools.go.drvPath;
    # Builds the image, and refers to all that went into it: one root on this keeps the next build quick.
    everything = (rayflake.runPython {
      name = "image-${image}-inputs";
      module = "rayflake_build.write_files";
      exportReferencesGraph = [ "inputs" built.copyTo.drvPath ];
      spec.files = { inputs.source = "inputs"; oci.link = built.oci; };
    }).drvPath;
  };
}
