"""A real one-node Kubernetes with the KubeRay operator, in namespaces that have no route out."""
