apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
configMapGenerator:
  - name: fissure-start
    files: [member.sh]
images:
  # Name your own registry and tag here.
  - { name: fissure, newTag: 0.1.0 }
