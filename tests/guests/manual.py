"""What the manual tells a user to type."""

import re
from pathlib import Path

import yaml

_ROOT = Path(__file__).parents[2]
_PAGE = (_ROOT / "docs/first-guest.md").read_text()

_INSTALL, SET_UP, *_ = re.findall(r"```sh\n(.*?)```", _PAGE, re.DOTALL)
HOST_PACKAGES = _INSTALL.partition("apt-get install")[2].split()
MANIFEST = yaml.safe_load((_ROOT / "examples/guest.yaml").read_text())
