# A whole stack, with its own API server. docs/how-to/deploy-the-vm-controller.md has the walk-through.
#
#   docker compose up --detach --wait --scale reconciler=3
#   export KUBECONFIG=$PWD/.compose/kubeconfig
#
# VMs use the fake driver unless deploy/compose/docker-socket.yml is added.
name: wakeline

x-job: &job
  image: wakeline:local
  pull_policy: never
  entrypoint: [python, /prepare.py]

x-wakeline: &wakeline
  image: wakeline:local
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp]
  entrypoint: [sh, -c, '. /secrets/env && exec wakeline "$$@" --listen 8080', wakeline]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
    interval: 5s
    start_period: 60s
  depends_on:
    install: {condition: service_completed_successfully}
    nats: {condition: service_healthy}
    postgres: {condition: service_healthy}

x-server: &server
  restart: unless-stopped
  depends_on:
    credentials: {condition: service_completed_successfully}

x-control-plane: &control-plane
  <<: *server
  image: wakeline-control-plane:local
  pull_policy: never

services:
  credentials:
    <<: *job
    build: .
    pull_policy: build
    user: root
    network_mode: none
    command: [credentials, "${WAKELINE_API_PORT:-16443}"]
    volumes:
      - ./deploy/compose/prepare.py:/prepare.py:ro
      - ./.compose:/host
      - etcd-secrets:/secrets/etcd
      - apiserver-secrets:/secrets/apiserver
      - admin-secrets:/secrets/admin
      - nats-secrets:/secrets/nats
      - postgres-secrets:/secrets/postgres
      - watcher-secrets:/secrets/watcher
      - reconciler-secrets:/secrets/reconciler

  etcd:
    <<: *control-plane
    build: {context: ., dockerfile: deploy/compose/control-plane.Dockerfile}
    pull_policy: build
    environment: {ETCD_UNSUPPORTED_ARCH: arm64}  # Before 3.5, it starts on Arm only with this.
    entrypoint:
      - etcd
      - --data-dir=/data
      - --listen-client-urls=https://0.0.0.0:2379
      - --advertise-client-urls=https://etcd:2379
      - --client-cert-auth
      - --trusted-ca-file=/secrets/etcd.crt
      - --cert-file=/secrets/etcd.crt
      - --key-file=/secrets/etcd.key
    volumes: [etcd-secrets:/secrets:ro, etcd-data:/data]
    healthcheck:
      test:
        - CMD
        - etcdctl
        - --endpoints=https://127.0.0.1:2379
        - --cacert=/secrets/etcd.crt
        - --cert=/secrets/etcd.crt
        - --key=/secrets/etcd.key
        - endpoint
        - health
      interval: 3s
      start_period: 30s

  apiserver:
    <<: *control-plane
    entrypoint:
      - kube-apiserver
      - --etcd-servers=https://etcd:2379
      - --etcd-cafile=/secrets/etcd.crt
      - --etcd-certfile=/secrets/etcd.crt
      - --etcd-keyfile=/secrets/etcd.key
      - --tls-cert-file=/secrets/apiserver.crt
      - --tls-private-key-file=/secrets/apiserver.key
      - --authorization-mode=RBAC
      - --anonymous-auth=false
      - --token-auth-file=/secrets/tokens.csv
      - --service-account-key-file=/secrets/service-accounts.key
      - --service-account-signing-key-file=/secrets/service-accounts.key
      - --service-account-issuer=https://apiserver
      - --service-cluster-ip-range=192.0.2.0/24
      - --endpoint-reconciler-type=none
      - --disable-admission-plugins=ServiceAccount
      - --shutdown-watch-termination-grace-period=1s
    ports: ["127.0.0.1:${WAKELINE_API_PORT:-16443}:6443"]
    volumes: [apiserver-secrets:/secrets:ro, admin-secrets:/admin:ro]
    healthcheck:
      test: [CMD, kubectl, --kubeconfig=/admin/kubeconfig, get, --raw=/readyz]
      interval: 3s
      start_period: 60s
    depends_on:
      etcd: {condition: service_healthy}

  controller-manager:
    <<: *control-plane
    entrypoint:
      - kube-controller-manager
      - --kubeconfig=/secrets/kubeconfig
      - --controllers=namespace,garbagecollector
      - --leader-elect=false
      - --secure-port=0
    volumes: [admin-secrets:/secrets:ro]
    depends_on:
      apiserver: {condition: service_healthy}

  nats:
    <<: *server
    image: nats:2-alpine
    entrypoint: [nats-server, --config, /secrets/nats.conf]
    volumes: [nats-secrets:/secrets:ro, nats-data:/data]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 3s
      start_period: 30s

  postgres:
    <<: *server
    image: postgres:17-alpine
    environment: {POSTGRES_USER: wakeline, POSTGRES_PASSWORD_FILE: /secrets/password}
    volumes: [postgres-secrets:/secrets:ro, postgres-data:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wakeline]
      interval: 3s
      start_period: 30s

  install:
    <<: *job
    command: [install]
    volumes: [./deploy/compose/prepare.py:/prepare.py:ro, admin-secrets:/secrets:ro]
    depends_on:
      apiserver: {condition: service_healthy}

  watcher:
    <<: *wakeline
    command: [watch]
    volumes: [watcher-secrets:/secrets:ro]

  reconciler:
    <<: *wakeline
    command: [reconcile]
    environment: {WAKELINE_VM_DRIVER: fake}
    volumes: [reconciler-secrets:/secrets:ro, fake-servers:/var/lib/wakeline]
    deploy: {replicas: 2}

volumes:
  admin-secrets:
  apiserver-secrets:
  etcd-data:
  etcd-secrets:
  fake-servers:
  nats-data:
  nats-secrets:
  postgres-data:
  postgres-secrets:
  reconciler-secrets:
  watcher-secrets:
