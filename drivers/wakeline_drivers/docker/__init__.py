"""A server is a container on one Docker engine."""

from wakeline_drivers.docker.driver import DockerDriver

__all__ = ["DockerDriver"]
