apiVersion: apis.kcp.io/v1alpha1
kind: APIResourceSchema
metadata:
  name: v97d19eb8.virtualmachines.cloudnative.tw
spec:
  group: cloudnative.tw
  names:
    kind: VirtualMachine
    plural: virtualmachines
    singular: virtualmachine
    shortNames:
    - vm
    - vms
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      description: A server of a given size.
      required:
      - spec
      type: object
      properties:
        metadata:
          type: object
        spec:
          required:
          - resource
          type: object
          properties:
            resource:
              required:
              - cpu
              - memory
              type: object
              properties:
                cpu:
                  description: Cores, such as 2, 0.5 or 500m.
                  maxItems: 0
                  maxLength: 64
                  maxProperties: 0
                  not:
                    enum:
                    - true
                    - false
                    - {}
                    - []
                  pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                  x-kubernetes-preserve-unknown-fields: true
                  minimum: 0
                  exclusiveMinimum: true
                memory:
                  description: Bytes, such as 4G or 512Mi.
                  maxItems: 0
                  maxLength: 64
                  maxProperties: 0
                  not:
                    enum:
                    - true
                    - false
                    - {}
                    - []
                  pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
                  x-kubernetes-preserve-unknown-fields: true
                  minimum: 0
                  exclusiveMinimum: true
            image:
              maxLength: 512
              pattern: ^[A-Za-z0-9\[][A-Za-z0-9._:\[\]-]*(/[A-Za-z0-9][A-Za-z0-9._:-]*)*(@[a-z0-9]+:[a-f0-9]+)?$
              type: string
              description: Defaults to the controller's --default-image.
            command:
              type: array
              description: Replaces the image's entry point and its arguments. No
                shell reads it.
              items:
                type: string
            env:
              type: array
              items:
                required:
                - name
                type: object
                properties:
                  name:
                    pattern: ^[ -<>-~]+$
                    type: string
                  value:
                    type: string
                    default: ''
            ports:
              maxItems: 64
              type: array
              items:
                required:
                - port
                type: object
                properties:
                  port:
                    maximum: 65535
                    minimum: 1
                    type: integer
                  hostPort:
                    maximum: 65535
                    minimum: 1
                    type: integer
                    description: Without one, the host chooses.
                  protocol:
                    enum:
                    - tcp
                    - udp
                    type: string
                    default: tcp
            disk:
              maxItems: 0
              maxLength: 64
              maxProperties: 0
              not:
                enum:
                - true
                - false
                - {}
                - []
              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$
              x-kubernetes-preserve-unknown-fields: true
              description: Bytes. Defaults to the size of the base image.
              minimum: 0
              exclusiveMinimum: true
            cloudInit:
              required:
              - secretName
              type: object
              properties:
                secretName:
                  description: A Secret in the VM's namespace, with userData, sshKeys
                    or both.
                  maxLength: 253
                  pattern: ^[a-z0-9][a-z0-9.-]*$
                  type: string
            runPolicy:
              enum:
              - Always
              - OnFailure
              - Once
              - Stopped
              type: string
              description: Defaults to Always.
            restartedAt:
              type: string
              description: Any new value restarts the server.
            hostSelector:
              type: object
              description: Labels that the host must have when the server is placed.
              additionalProperties:
                type: string
            allowReplace:
              type: boolean
              description: Lets a change that needs a new server destroy the old one,
                with its data.
        status:
          type: object
          properties:
            observedGeneration:
              type: integer
              description: The generation that the controller last acted on.
            conditions:
              type: array
              x-kubernetes-list-map-keys:
              - type
              x-kubernetes-list-type: map
              items:
                required:
                - type
                - status
                type: object
                properties:
                  type:
                    type: string
                  status:
                    enum:
                    - 'True'
                    - 'False'
                    - Unknown
                    type: string
                  reason:
                    type: string
                    default: ''
                  message:
                    type: string
                    default: ''
                  observedGeneration:
                    type: integer
                  lastTransitionTime:
                    maxItems: 0
                    not:
                      enum:
                      - []
                    format: date-time
                    type: string
                    pattern: ^(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}[Tt](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])$
            phase:
              enum:
              - Creating
              - Active
              - Failed
              - Stopped
              - Terminating
              - Unknown
              type: string
              default: Creating
            reason:
              type: string
              description: Why the VM is not Active.
            lastUpdateTime:
              maxItems: 0
              not:
                enum:
                - []
              format: date-time
              type: string
              pattern: ^(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}[Tt](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])$
            server:
              type: object
              properties:
                id:
                  type: string
                  default: ''
                state:
                  type: string
                  default: ''
                usage:
                  type: object
                  properties:
                    cpu:
                      type: number
                      description: Percent of spec.resource.cpu.
                    memory:
                      type: number
                      description: Percent of spec.resource.memory.
                addresses:
                  type: array
                  items:
                    type: string
                ports:
                  type: array
                  items:
                    required:
                    - port
                    type: object
                    properties:
                      port:
                        maximum: 65535
                        minimum: 1
                        type: integer
                      hostPort:
                        maximum: 65535
                        minimum: 1
                        type: integer
                        description: Without one, the host chooses.
                      protocol:
                        enum:
                        - tcp
                        - udp
                        type: string
                        default: tcp
            host:
              type: string
            restartedAt:
              type: string
              description: The spec.restartedAt that was last acted on.
          default: {}
        apiVersion:
          type: string
        kind:
          type: string
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: CPU
      type: number
      jsonPath: .status.server.usage.cpu
    - name: Memory
      type: number
      jsonPath: .status.server.usage.memory
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apis.kcp.io/v1alpha2
kind: APIExport
metadata:
  name: wakeline
spec:
  resources:
  - group: cloudnative.tw
    name: virtualmachines
    schema: v97d19eb8.virtualmachines.cloudnative.tw
    storage:
      crd: {}
  permissionClaims:
  - group: ''
    resource: events
    verbs:
    - create
    - patch
  - group: ''
    resource: secrets
    verbs:
    - get
