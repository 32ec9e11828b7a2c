# What the Nix functions answer, as data that test_answers.py judges. So the sandbox needs no Nix.
{ lib }: { examples = import ./examples.nix lib; }
