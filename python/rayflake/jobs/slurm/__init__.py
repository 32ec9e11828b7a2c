"""Slurm, which gives each job a Ray cluster of its own inside one allocation."""
