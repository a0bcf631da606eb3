"""Files that hold credentials."""

import os
from pathlib import Path


def write_private(file: Path, text: str) -> Path:
    """Whole or not at all, and for the owner alone."""
    draft = file.with_name(f".{file.name}.new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
        stream.write(text)
    return draft.replace(file)
