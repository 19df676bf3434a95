# Confines each tenant to its own namespace and account. List it after any shards, so that it reaches them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/component=kustomize-controller
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --no-cross-namespace-refs
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --no-remote-bases
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --default-service-account=default
      # Or a tenant could have the controller's own token sent to a "cluster" of theirs.
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --default-kubeconfig-service-account=default
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --feature-gates=ObjectLevelWorkloadIdentity=true
  - target:
      kind: Deployment
      labelSelector: app.kubernetes.io/component=notification-controller
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --no-cross-namespace-refs
