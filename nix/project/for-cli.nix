# What `rayflake build` and `fetch` evaluate. They use no flake, which would copy the whole folder into the store.
# An image is built in two stages, its base and then its code, so that an edit skips the locks.
{ projectDir, pyprojectJson, image, fingerprint ? "", baseJson ? "" }:
with builtins;
let
  rayflake = import ../.;
  project = rayflake.loadProject { projectDir = /. + projectDir; pyproject = fromJSON pyprojectJson; };
  built = rayflake.buildImage project image;

  folderPackages = filter (package: package.source ? folder) (attrValues project.packages);
  pathsOf = derivation: { inherit (derivation) drvPath; path = derivation.outPath; };
in
{
  # Asked for first and apart: they read none of these files, so that too many can be refused before they are copied.
  codeFiles = [{ folder = projectDir; files = project.codeFiles; }];
  packageFiles = map ({ source, ... }: { folder = toString source.folder; inherit (source) files; }) folderPackages;

  sbom = pathsOf built.sbom;

  plan =
    let
      description = rayflake.writeFiles "image-${image}-base" {
        "base.json".text = toJSON {
          inherit (built) base imageName;
          inherit (rayflake.tools) skopeo;
          fingerprint = if project.readsOtherFiles then null else fingerprint;
        };
      };
      # Refers to all that went into the base: one root on this keeps the next build quick.
      everything = rayflake.runPython {
        name = "image-${image}-inputs";
        module = "rayflake_build.write_files";
        exportReferencesGraph = [ "inputs" description.drvPath ];
        spec.files = { inputs.source = "inputs"; "base.json".link = "${description}/base.json"; };
      };
    in
    { go = rayflake.tools.go.drvPath; everything = everything.drvPath; };

  oci =
    let base = fromJSON baseJson; in
    pathsOf (rayflake.addCode project (base // {
      nix2container = storePath base.nix2container;
      belowCode = map storePath base.belowCode;
      aboveCode = map storePath base.aboveCode;
    })).oci;
}
