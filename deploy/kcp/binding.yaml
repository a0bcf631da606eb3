# For each workspace that wants VMs. `path` is the workspace that holds export.yaml.
apiVersion: apis.kcp.io/v1alpha2
kind: APIBinding
metadata: {name: wakeline}
spec:
  reference:
    export: {path: "root:wakeline", name: wakeline}
  permissionClaims:
    - {group: "", resource: events, verbs: [create, patch], state: Accepted, selector: {matchAll: true}}
    # For spec.cloudInit. A workspace that has no use for it sets `state: Rejected`.
    - {group: "", resource: secrets, verbs: [get], state: Accepted, selector: {matchAll: true}}
