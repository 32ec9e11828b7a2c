"""The frozen values that all else works with: a project, its settings, a target, a package and a plan."""
