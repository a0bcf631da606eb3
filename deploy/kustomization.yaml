# `kubectl apply -k deploy`. docs/how-to/deploy-the-vm-controller.md says what to prepare first.
# `make manifests` writes crd.yaml and rbac.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, crd.yaml, rbac.yaml, watcher.yaml, reconciler.yaml]
images:
  - {name: wakeline, newName: wakeline, newTag: local}  # Yours, built from the Dockerfile.
