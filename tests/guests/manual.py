"""What the manual tells a user to type."""

import yaml

from tests.support.manual import ROOT, blocks, text_of

_INSTALL, SET_UP, *_ = blocks(text_of("tutorials/first-guest"))
HOST_PACKAGES = _INSTALL.partition("apt-get install")[2].split()
MANIFEST = yaml.safe_load((ROOT / "examples/guest.yaml").read_text())
