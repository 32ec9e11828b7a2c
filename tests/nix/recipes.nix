# The recipes of nix/pkgs, which can't be built without GitHub: NAME = [ actual expected ].
{ lib, pkgsFor, stock, ... }:
with builtins;
let
  pkgs = pkgsFor stock;
  read = file: fromJSON (readFile (../../nix/pkgs + "/${file}"));
  table = read "built-with.json";

  withRdmaCore = version: pkgsFor (stock // {
    native.packages = stock.native.packages // { rdma-core = stock.native.packages.rdma-core // { inherit version; }; };
  });
  isRefused = part: !(tryEval part.version).success;
  # "2.13.0" is of the series "2.13".
  seriesLike = series: version: if lib.hasPrefix "${series}." "${version}." then series else version;
  hidesCounters = part: lib.matches ".*ac_cv_have_decl_ibv_create_comp_cntr=no ac_cv_have_decl_efadv_create_comp_cntr=no.*" part.compiled.steps;
  libfabricOf = pkgs: version: pkgs.libfabric.override { release = (read "releases.json").libfabric // { inherit version; }; };
  hasGdakiOn = libfabric:
    !lib.matches ".*[.]/configure [^\n]*ac_cv_have_decl_FI_EFA_GDA_OPS=no.*" (pkgs.aws-ofi-nccl.override { inherit libfabric; }).compiled.steps;
in
{
  "libfabric 2.6.0 is kept from rdma-core's counters" = [ (hidesCounters pkgs.libfabric) true ];
  "a later libfabric may use them" = [ (hidesCounters (libfabricOf pkgs "2.7.0")) false ];
  "the plugin has GDAKI only on a libfabric with the counters" = [
    (map hasGdakiOn [ (libfabricOf pkgs "2.6.0") (libfabricOf (withRdmaCore "64.0") "2.7.0") (libfabricOf pkgs "2.7.0") ])
    [ false false true ]
  ];
  "an rdma-core that is too old is refused" = [ (isRefused (withRdmaCore "30.0").libfabric) true ];
  "a project may lock a newer one" = [ (isRefused (withRdmaCore "99.0").libfabric) false ];
} // listToAttrs (map
  (name: {
    name = "${name} is built with what nix/pkgs/built-with.json says; see 'Move an EFA part' in docs/maintaining.md";
    value = [
      { inherit (pkgs.${name}) version; stock = mapAttrs (other: seriesLike table.${name}.stock.${other} or "") pkgs.${name}.builtWith; }
      { inherit (table.${name}) version stock; }
    ];
  })
  (attrNames (read "releases.json")))
