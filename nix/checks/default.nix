# `nix flake check`. Only `size` and `sanity` need the image or torch.
{ lib, buildImage, nixTests, runScript, shells, stock, stockWith, tools }:
with builtins;
let
  root = ../..;
  # Each check sees the folders that it reads, so that an edit elsewhere doesn't run it again.
  sourceOf = lib.copyEntries "source" root;

  check = name: entries: variables: runScript ({
    name = "check-${name}";
    script = ./. + "/${name}.sh";
    path = [ shells.tools.env ];
    source = sourceOf entries;
  } // variables);

  wholeCheckout = [ "." ];
  image = buildImage stock "eks";
in
{
  lint = check "lint" wholeCheckout { path = [ shells.tools.env tools.linters tools.go ]; };
  types = check "types" [ "python" "nix/checks" "pyproject.toml" ] { };
  unit = check "unit" wholeCheckout { };
  nix = check "nix" [ "tests/nix" "python" "plans" "nix/pkgs" "nix/tools" "pyproject.toml" "poetry.lock" "rayflake.lock" ] { answers = toJSON nixTests; passAsFile = [ "answers" ]; };

  size = check "size" [ "nix/checks/size.py" ] { path = [ ]; inherit image; };
  sanity = check "sanity" [ "tests/sanity" "tests/support/process.py" "tests/support/stand_ins" "poetry.lock" "rayflake.lock" ] {
    path = [ ];
    inherit image;
    inherit (image) layers;
    runner = map (package: package.installed) (attrValues (removeAttrs (stockWith [ "test" ]).packages (attrNames stock.packages)));
    enterRoot = ./enter_root.py;
  };
}
