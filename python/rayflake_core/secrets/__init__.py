"""The one rule for secrets, in files, settings, manifests and what a step writes. rule.py is the way in."""
