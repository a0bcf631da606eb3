# Runs VMs as real containers on this machine's engine.
#
# Whoever controls a reconciler then has root on this machine: that is what the socket grants.
#
#   export DOCKER_GID=$(stat -c %g /var/run/docker.sock)
#   docker compose -f docker-compose.yml -f deploy/compose/docker-socket.yml up --detach --wait
services:
  reconciler:
    environment: {WAKELINE_VM_DRIVER: docker}
    group_add: ["${DOCKER_GID:?set it to the group that owns the Docker socket}"]
    volumes: ["${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock"]
