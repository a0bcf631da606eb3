class FakePostgres:
    def __init__(self) -> None:
        self.passwords: dict[str, str] = {}

    def accepts(self, role: str, password: str) -> bool:
        return self.passwords.get(role) == password

    def set_role(self, role: str, password: str) -> None:
        self.passwords[role] = password

    def drop_role(self, role: str) -> None:
        self.passwords.pop(role, None)
