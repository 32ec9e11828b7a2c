"""`rayflake doctor`: probes/ gather facts into a `Node`, and checks/ judge them.

To add a check, write a function from `Node` to `Result` in checks/, list it in checks/__init__.py and describe it in
docs/reference/findings.md. If it needs a new fact, add a field in node.py. Only the standard library may be
imported at the top of a module: the doctor must start in any image, and at once.
"""
