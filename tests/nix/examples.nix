# Worked examples: NAME = [ actual expected ].
lib:
let
  graph = { a.needs = [ "b" ]; b.needs = [ "a" "absent" ]; c.needs = [ ]; };
in
{
  "a name is normalized" = [ (lib.normalizeName "Ruamel.YAML__clib") "ruamel-yaml-clib" ];
  "a store name has no odd characters" = [ (lib.storeName ".é torch-2+cu130.whl") "__torch-2+cu130.whl" ];
  "a long store name keeps its ending" =
    [ (lib.matches "x{176}[.]whl" (lib.storeName "${builtins.concatStringsSep "" (builtins.genList (_: "x") 300)}.whl")) true ];
  "shell text stays text" = [ (lib.quoteForShell "it's $HOME") "'it'\\''s $HOME'" ];
  "a key named outPath is a key" = [ (lib.plainJson { outPath = "a"; b = [ 1 ]; }) ''{"b":[1],"outPath":"a"}'' ];
  "a closure ends on a cycle" = [ (lib.closure (node: node.needs) graph [ "b" ]) [ graph.a graph.b ] ];
  "a file's name gives its module's" = [ (lib.moduleName "fetch/http.py") "fetch.http" ];
}
