# What the Nix functions answer, as data that test_answers.py judges. So the sandbox needs no Nix.
{ lib, pkgsFor, stock }@functions: { examples = import ./examples.nix lib // import ./recipes.nix functions; }
