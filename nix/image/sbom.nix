# buildSbom { inventory, wheels }: a folder with sbom.spdx.json and sbom.cdx.json.
{ runPython }:
{ inventory, wheels }: runPython {
  name = "sbom";
  module = "rayflake.sbom.builder";
  dataFiles = [ "rayflake/sbom/spdx-ids.txt" ];
  spec = { inherit inventory wheels; };
}
