apiVersion: apis.kcp.io/v1alpha1
kind: APIResourceSchema
metadata:
  name: v5585f831.virtualmachines.cloudnative.tw
spec:
  group: cloudnative.tw
  names:
    listKind: VirtualMachineList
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
            maxResource:
              required:
              - cpu
              - memory
              type: object
              description: How far a guest can grow while it runs. A change takes
                effect at its next start.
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
                  valueFrom:
                    required:
                    - secretKeyRef
                    type: object
                    description: It is read when the server is created.
                    properties:
                      secretKeyRef:
                        required:
                        - name
                        - key
                        type: object
                        properties:
                          name:
                            description: A Secret in the VM's namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9][a-z0-9.-]*$
                            type: string
                          key:
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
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
              description: Bytes. Defaults to the size of the base image. It can grow,
                and not shrink.
              minimum: 0
              exclusiveMinimum: true
            disks:
              maxItems: 16
              type: array
              x-kubernetes-list-map-keys:
              - name
              x-kubernetes-list-type: map
              description: Data disks, which outlive the VM. A change takes effect
                while it is off.
              items:
                required:
                - name
                - diskName
                type: object
                properties:
                  name:
                    description: The guest finds it as /dev/disk/by-id/virtio-NAME.
                      It cannot be root.
                    maxLength: 20
                    pattern: ^[a-z0-9][a-z0-9-]*$
                    type: string
                  diskName:
                    description: A VirtualMachineDisk in the VM's namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9][a-z0-9.-]*$
                    type: string
            fromBackup:
              maxLength: 350
              pattern: ^[a-z0-9][a-z0-9.-]*((/[a-z0-9][a-z0-9.-]*)?/[0-9]{8}-[0-9]{6}-[0-9a-f]{6})?$
              type: string
              description: A VirtualMachineBackup, or a backup's id. Its first server
                has that in place of the image.
            backups:
              required:
              - schedule
              type: object
              properties:
                schedule:
                  description: As for a CronJob, such as "0 2 * * *" or "@daily".
                  maxLength: 200
                  minLength: 1
                  type: string
                timeZone:
                  maxLength: 100
                  type: string
                  description: Such as Europe/Berlin. Defaults to UTC.
                keep:
                  maximum: 1000
                  minimum: 1
                  type: integer
                  description: How many good scheduled backups stay. Defaults to 7.
            network:
              maxLength: 100
              minLength: 1
              type: string
              description: One that the hosts file allows. A change takes effect while
                it is off.
            firmware:
              enum:
              - bios
              - uefi
              type: string
              description: Defaults to bios, and on Arm to uefi.
            readiness:
              type: object
              description: What Ready waits for, after each start.
              properties:
                agent:
                  type: boolean
                  description: Wait until the QEMU guest agent answers.
                port:
                  maximum: 65535
                  minimum: 1
                  type: integer
                  description: Wait until this TCP port takes the worker's connection.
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
              description: 'Lets one new server destroy the old one, with its data:
                its id, or true for one change.'
              x-kubernetes-preserve-unknown-fields: true
              maxItems: 0
              minimum: 1
              maximum: 0
              maxProperties: 0
              not:
                enum:
                - []
                - {}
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
              - Stopping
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
                readyForStartAt:
                  maxItems: 0
                  not:
                    enum:
                    - []
                  format: date-time
                  type: string
                  description: The time of the last start after which it passed spec.readiness.
                  pattern: ^(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}[Tt](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])$
            host:
              type: string
            restartedAt:
              type: string
              description: The spec.restartedAt that was last acted on.
            migration:
              required:
              - name
              - uid
              - source
              - target
              - step
              type: object
              properties:
                name:
                  description: Of the VirtualMachineMigration.
                  type: string
                uid:
                  type: string
                source:
                  type: string
                target:
                  type: string
                step:
                  enum:
                  - Preparing
                  - Moving
                  - Cancelling
                  - Moved
                  - Stayed
                  type: string
                failure:
                  type: string
                  description: Why it is being cancelled.
            leftoversOn:
              type: array
              description: The hosts on which a migration has left something that
                is yet to be removed.
              items:
                type: string
            origin:
              description: What a server was made under, if that is not this object
                in this cluster.
              required:
              - uid
              type: object
              properties:
                uid:
                  type: string
                cluster:
                  type: string
            keptServers:
              type: array
              description: 'Servers of this name that the VM does not use: an earlier
                VM''s, or second copies.'
              items:
                required:
                - uid
                - host
                - id
                type: object
                properties:
                  uid:
                    type: string
                  cluster:
                    type: string
                  host:
                    type: string
                  id:
                    type: string
            giveBack:
              required:
              - uid
              - host
              - id
              type: object
              description: The kept server that `wakeline kept give-back` has asked
                it to use.
              properties:
                uid:
                  type: string
                cluster:
                  type: string
                host:
                  type: string
                id:
                  type: string
            macAddress:
              type: string
              description: It stays the same for the VM's life, whichever server it
                has.
            disks:
              type: array
              description: The VirtualMachineDisks that it has claimed.
              items:
                type: string
            backups:
              type: object
              properties:
                lastGood:
                  type: string
                  description: The id of its newest backup that was verified.
                lastGoodAt:
                  maxItems: 0
                  not:
                    enum:
                    - []
                  format: date-time
                  type: string
                  pattern: ^(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}[Tt](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])$
                scheduledSince:
                  maxItems: 0
                  not:
                    enum:
                    - []
                  format: date-time
                  type: string
                  pattern: ^(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}[Tt](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])$
            recovery:
              required:
              - host
              - uid
              - backup
              type: object
              description: What `wakeline lost-host` has asked of it.
              properties:
                host:
                  description: The one that was declared lost.
                  type: string
                uid:
                  description: What its server there was made under.
                  type: string
                backup:
                  maxLength: 350
                  pattern: ^[a-z0-9][a-z0-9.-]*((/[a-z0-9][a-z0-9.-]*)?/[0-9]{8}-[0-9]{6}-[0-9a-f]{6})?$
                  type: string
                step:
                  enum:
                  - Restoring
                  - Restored
                  type: string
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
apiVersion: apis.kcp.io/v1alpha1
kind: APIResourceSchema
metadata:
  name: v0163f890.virtualmachinesnapshots.cloudnative.tw
spec:
  group: cloudnative.tw
  names:
    listKind: VirtualMachineSnapshotList
    kind: VirtualMachineSnapshot
    plural: virtualmachinesnapshots
    singular: virtualmachinesnapshot
    shortNames:
    - vmsnapshot
    - vmsnapshots
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      description: A copy of a VM's disk, kept on the VM's host for as long as this
        object exists.
      required:
      - spec
      type: object
      properties:
        metadata:
          type: object
        spec:
          required:
          - vmName
          type: object
          x-kubernetes-validations:
          - message: 'it cannot be changed: delete the object, and create another'
            rule: self == oldSelf
          properties:
            vmName:
              description: A VirtualMachine in this namespace.
              maxLength: 253
              pattern: ^[a-z0-9][a-z0-9.-]*$
              type: string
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
              - Pending
              - Running
              - Succeeded
              - Failed
              type: string
            reason:
              type: string
              description: What it waits for, what it is doing, or why it has failed.
            percent:
              type: integer
              description: Of the copy that is under way.
            completionTime:
              maxItems: 0
              not:
                enum:
                - []
              format: date-time
              type: string
              pattern: ^(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}[Tt](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])$
            frozen:
              type: boolean
              description: Whether the guest agent froze the file systems. If not,
                it is as after a power cut.
            size:
              type: integer
              description: The bytes that it takes on the host.
          default: {}
        apiVersion:
          type: string
        kind:
          type: string
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: VM
      type: string
      jsonPath: .spec.vmName
    - name: Frozen
      type: boolean
      jsonPath: .status.frozen
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Percent
      type: integer
      jsonPath: .status.percent
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apis.kcp.io/v1alpha1
kind: APIResourceSchema
metadata:
  name: v002c8426.virtualmachinebackups.cloudnative.tw
spec:
  group: cloudnative.tw
  names:
    listKind: VirtualMachineBackupList
    kind: VirtualMachineBackup
    plural: virtualmachinebackups
    singular: virtualmachinebackup
    shortNames:
    - vmbackup
    - vmbackups
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      description: Copies a VM's disks to the backup store. The backup stays there
        if this object is deleted.
      required:
      - spec
      type: object
      properties:
        metadata:
          type: object
        spec:
          required:
          - vmName
          type: object
          x-kubernetes-validations:
          - message: 'it cannot be changed: delete the object, and create another'
            rule: self == oldSelf
          properties:
            vmName:
              description: A VirtualMachine in this namespace.
              maxLength: 253
              pattern: ^[a-z0-9][a-z0-9.-]*$
              type: string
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
              - Pending
              - Running
              - Succeeded
              - Failed
              type: string
            reason:
              type: string
              description: What it waits for, what it is doing, or why it has failed.
            percent:
              type: integer
              description: Of the copy that is under way.
            completionTime:
              maxItems: 0
              not:
                enum:
                - []
              format: date-time
              type: string
              pattern: ^(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}[Tt](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])$
            id:
              type: string
              description: What the store knows it by, once it has been verified.
            frozen:
              type: boolean
              description: Whether the guest agent froze the file systems. If not,
                it is as after a power cut.
            sent:
              type: integer
              description: The bytes that it has added to the store.
          default: {}
        apiVersion:
          type: string
        kind:
          type: string
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: VM
      type: string
      jsonPath: .spec.vmName
    - name: Frozen
      type: boolean
      jsonPath: .status.frozen
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Percent
      type: integer
      jsonPath: .status.percent
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apis.kcp.io/v1alpha1
kind: APIResourceSchema
metadata:
  name: v40d9256c.virtualmachinerestores.cloudnative.tw
spec:
  group: cloudnative.tw
  names:
    listKind: VirtualMachineRestoreList
    kind: VirtualMachineRestore
    plural: virtualmachinerestores
    singular: virtualmachinerestore
    shortNames:
    - vmrestore
    - vmrestores
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      description: Stops a VM, and puts a snapshot or a backup in the place of its
        disks.
      required:
      - spec
      type: object
      properties:
        metadata:
          type: object
        spec:
          required:
          - vmName
          type: object
          x-kubernetes-validations:
          - message: give either snapshotName or backupName
            rule: has(self.snapshotName) != has(self.backupName)
          - message: 'it cannot be changed: delete the object, and create another'
            rule: self == oldSelf
          properties:
            vmName:
              description: A VirtualMachine in this namespace.
              maxLength: 253
              pattern: ^[a-z0-9][a-z0-9.-]*$
              type: string
            snapshotName:
              maxLength: 253
              pattern: ^[a-z0-9][a-z0-9.-]*$
              type: string
              description: A VirtualMachineSnapshot of that VM.
            backupName:
              maxLength: 350
              pattern: ^[a-z0-9][a-z0-9.-]*((/[a-z0-9][a-z0-9.-]*)?/[0-9]{8}-[0-9]{6}-[0-9a-f]{6})?$
              type: string
              description: A VirtualMachineBackup of any VM in this namespace, or
                a backup's id.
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
              - Pending
              - Running
              - Succeeded
              - Failed
              type: string
            reason:
              type: string
              description: What it waits for, what it is doing, or why it has failed.
            percent:
              type: integer
              description: Of the copy that is under way.
            completionTime:
              maxItems: 0
              not:
                enum:
                - []
              format: date-time
              type: string
              pattern: ^(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}[Tt](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])$
          default: {}
        apiVersion:
          type: string
        kind:
          type: string
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: VM
      type: string
      jsonPath: .spec.vmName
    - name: Snapshot
      type: string
      jsonPath: .spec.snapshotName
    - name: Backup
      type: string
      jsonPath: .spec.backupName
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Percent
      type: integer
      jsonPath: .status.percent
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apis.kcp.io/v1alpha1
kind: APIResourceSchema
metadata:
  name: v4b8d0039.virtualmachinemigrations.cloudnative.tw
spec:
  group: cloudnative.tw
  names:
    listKind: VirtualMachineMigrationList
    kind: VirtualMachineMigration
    plural: virtualmachinemigrations
    singular: virtualmachinemigration
    shortNames:
    - vmmigration
    - vmmigrations
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      description: Moves a VM to another host. Deleting this object cancels that.
      required:
      - spec
      type: object
      properties:
        metadata:
          type: object
        spec:
          required:
          - vmName
          type: object
          x-kubernetes-validations:
          - message: 'it cannot be changed: delete the object, and create another'
            rule: self == oldSelf
          properties:
            vmName:
              description: A VirtualMachine in this namespace.
              maxLength: 253
              pattern: ^[a-z0-9][a-z0-9.-]*$
              type: string
            targetHost:
              maxLength: 253
              minLength: 1
              type: string
              description: Defaults to the emptiest that will do.
            drainHost:
              maxLength: 253
              minLength: 1
              type: string
              description: Move the VM only if it is on this host, which must be cordoned.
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
              - Pending
              - Running
              - Succeeded
              - Failed
              type: string
            reason:
              type: string
              description: What it waits for, what it is doing, or why it has failed.
            percent:
              type: integer
              description: Of the copy that is under way.
            completionTime:
              maxItems: 0
              not:
                enum:
                - []
              format: date-time
              type: string
              pattern: ^(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-[0-9]{2}-[0-9]{2}[Tt](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?(?:[Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])$
            sourceHost:
              type: string
            targetHost:
              type: string
          default: {}
        apiVersion:
          type: string
        kind:
          type: string
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: VM
      type: string
      jsonPath: .spec.vmName
    - name: From
      type: string
      jsonPath: .status.sourceHost
    - name: To
      type: string
      jsonPath: .status.targetHost
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Percent
      type: integer
      jsonPath: .status.percent
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apis.kcp.io/v1alpha1
kind: APIResourceSchema
metadata:
  name: v7bc3784e.virtualmachinedisks.cloudnative.tw
spec:
  group: cloudnative.tw
  names:
    listKind: VirtualMachineDiskList
    kind: VirtualMachineDisk
    plural: virtualmachinedisks
    singular: virtualmachinedisk
    shortNames:
    - vmdisk
    - vmdisks
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      description: A data disk. Its data stays for as long as this object exists.
      required:
      - spec
      type: object
      properties:
        metadata:
          type: object
        spec:
          required:
          - size
          type: object
          properties:
            size:
              description: Bytes. It can grow, and not shrink.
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
              - Pending
              - Attached
              - Detached
              - Terminating
              type: string
            reason:
              type: string
            vmName:
              type: string
              description: The one VM that may attach it.
            host:
              type: string
              description: Where its data is, from when a VM has first attached it.
            cluster:
              type: string
              description: Only if its data was made for another cluster.
          default: {}
        apiVersion:
          type: string
        kind:
          type: string
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Size
      type: string
      jsonPath: .spec.size
    - name: VM
      type: string
      jsonPath: .status.vmName
    - name: Host
      type: string
      jsonPath: .status.host
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.reason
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
    schema: v5585f831.virtualmachines.cloudnative.tw
    storage:
      crd: {}
  - group: cloudnative.tw
    name: virtualmachinesnapshots
    schema: v0163f890.virtualmachinesnapshots.cloudnative.tw
    storage:
      crd: {}
  - group: cloudnative.tw
    name: virtualmachinebackups
    schema: v002c8426.virtualmachinebackups.cloudnative.tw
    storage:
      crd: {}
  - group: cloudnative.tw
    name: virtualmachinerestores
    schema: v40d9256c.virtualmachinerestores.cloudnative.tw
    storage:
      crd: {}
  - group: cloudnative.tw
    name: virtualmachinemigrations
    schema: v4b8d0039.virtualmachinemigrations.cloudnative.tw
    storage:
      crd: {}
  - group: cloudnative.tw
    name: virtualmachinedisks
    schema: v7bc3784e.virtualmachinedisks.cloudnative.tw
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
