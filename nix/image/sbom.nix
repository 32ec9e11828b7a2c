# buildSbom { inventory, layers, config }: a folder with sbom.spdx.json and sbom.cdx.json.
{ runPython }:
{ inventory, layers, config }: runPython {
  name = "sbom";
  module = "rayflake.supply_chain.sbom.builder";
  dataFiles = [ "rayflake/supply_chain/sbom/spdx-ids.txt" ];
  spec = { inherit inventory layers config; };
}
