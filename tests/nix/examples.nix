# Worked examples: NAME = [ actual expected ].
{ lib, markers, planOf, readSettings, readWorkbench, selectFiles, ... }:
let
  isRefused = value: [ (builtins.tryEval (builtins.deepSeq value value)).success false ];
  evaluate = markers.evaluate (markers.environment "3.13.5" [ ]);
  select = include: exclude: selectFiles { root = ./tree; inherit include exclude; };
  workbenchBeside = glibc: versions: map (package: package.name) (readWorkbench {
    recorded = { target = [ "3.13" "2.34" ]; shared.protobuf = "5"; packages = [{ name = "tornado"; version = "6"; }]; };
    locked = builtins.mapAttrs (_: version: { inherit version; }) versions;
    platform = { python = "3.13"; inherit glibc; };
  });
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

  "`and` binds before `or`" = [ (evaluate "sys_platform == 'linux' or os_name == 'nt' and os_name == 'nt'") true ];
  "an unknown variable is refused" = isRefused (evaluate "platform == 'linux'");
  "an open bracket is refused" = isRefused (evaluate "(os_name == 'posix'");
  "a missing `and` is refused" = isRefused (evaluate "os_name == 'posix' os_name == 'posix'");
  "a stray sign is refused" = isRefused (evaluate "os_name = 'posix'");

  "settings have defaults" = [ (readSettings { }).groups [ "main" ] ];
  "a source package's name is normalized" = [ ((readSettings { source.Flash_Attn.jobs = 2; }).sourceOf "flash-attn").jobs 2 ];
  "the table for manifests is no part of the plan" = map (overrides: planOf { projectDir = ../fixtures/small; inherit overrides; })
    [ { manifest.worker-groups.loaders.workers = 4; } { } ];
  "an unknown setting is refused" = isRefused (readSettings { grups = [ ]; }).groups;

  "the workbench brings what the lock lacks" = [ (workbenchBeside "2.34" { protobuf = "5"; }) [ "tornado" ] ];
  "the lock may take a package over from it" = [ (workbenchBeside "2.34" { protobuf = "5"; tornado = "6"; }) [ ] ];
  "but not at another version" = isRefused (workbenchBeside "2.34" { protobuf = "5"; tornado = "5"; });
  "a shared package that moved makes it stale" = isRefused (workbenchBeside "2.34" { protobuf = "6"; });
  "so does one that is gone" = isRefused (workbenchBeside "2.34" { });
  "and another target" = isRefused (workbenchBeside "2.39" { protobuf = "5"; });

  "a star stays in its folder" = [ (select [ "*.txt" ] [ ]) [ "a+b.txt" "top.txt" ] ];
  "two stars cross folders" = [ (select [ "**/top.txt" ] [ ]) [ "src/deep/top.txt" "top.txt" ] ];
  "a folder brings its files" = [ (select [ "./src/" ] [ ]) [ "src/deep/top.txt" "src/model.txt" ] ];
  "other signs are plain" = [ (select [ "a+b.txt" "(" "[" ] [ ]) [ "a+b.txt" ] ];
  "a bare exclusion holds at any depth" = [ (select [ "." ] [ "top.txt" "more" ]) [ "a+b.txt" "src/model.txt" ] ];
  "an exclusion with a slash holds from the top" = [ (select [ "**" ] [ "/top.txt" "src/model.txt" "more" ]) [ "a+b.txt" "src/deep/top.txt" ] ];
}
