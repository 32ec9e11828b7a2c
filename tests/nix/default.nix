# What the Nix functions answer, as data. The pytest files beside this one judge it, against `packaging` and Poetry
# where those define the answer. So the sandbox needs no Nix, and evaluation no import from a derivation.
{ lib, allowsVersion, chooseFile, contentHash, markers, pep440, planOf, readSettings, readWorkbench, selectFiles }@functions:
{
  examples = import ./examples.nix functions;
  plans = lib.genAttrs [ "." "template" "examples/attention" "examples/horovod" "examples/jax" "tests/fixtures/small"
    "tests/fixtures/workbench" "tests/fixtures/released/trainer" ]
    (folder: planOf { projectDir = ../.. + "/${folder}"; });
} // import ./generated.nix functions
