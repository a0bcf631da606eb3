from wakeline import Resource, Status

LONGEST_ROLE = 63


class DatabaseUser(Resource, group="db.example.com", version="v1"):
    status: Status

    @property
    def role(self) -> str:
        """A namespace has no dot, so no two objects share a role."""
        return f"{self.metadata.namespace}.{self.metadata.name}"
