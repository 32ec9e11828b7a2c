"""Kubernetes with KubeRay: a job that has a cluster of its own, and a cluster that stays up."""
