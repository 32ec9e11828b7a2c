# The node stands in for several large machines, so the scheduler is told that each container needs next to nothing.
# Limits and devices stay as they are, and KubeRay has by then sized Ray from the real requests.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: overcommit
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE] }
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers.map(each, Object.spec.containers{
            name: each.name,
            resources: Object.spec.containers.resources{requests: {"cpu": "100m", "memory": "64Mi"}}
          })}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: overcommit
spec:
  policyName: overcommit
