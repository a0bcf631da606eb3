"""The one built-in kind that is not generated: it also reads and writes its entries as text."""

import base64

from pydantic import Field

from wakeline._internal.objects.documents import Json
from wakeline.resource import Resource


class Secret(Resource, group="", version="v1"):
    data: dict[str, str] = Field(default_factory=dict, repr=False)
    """In base64, as Kubernetes keeps it."""
    string_data: dict[str, str] = Field(default_factory=dict, repr=False)
    """Plain text to write. It is sent as `data`, so that it can be compared with what is there."""
    type: str | None = None
    immutable: bool | None = None

    def text(self, key: str) -> str | None:
        """One entry of `data`, as plain text."""
        return base64.b64decode(self.data[key]).decode() if key in self.data else None

    def to_document(self) -> Json:
        document = super().to_document()
        for name, text in document.pop("stringData").items():
            document["data"][name] = base64.b64encode(text.encode()).decode()
        return document
