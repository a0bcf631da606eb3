"""Wakeline with one guard switched off, to show that the soak notices."""

import asyncio
import sys

from wakeline.cli.main import main
from wakeline.controllers.vm import vms
from wakeline.reconciler.sharding import membership

if sys.argv[1] == "fencing":
    membership._Term.is_valid = lambda self: True
    membership._Term.has_lapsed = lambda self: False
    membership._Term.until_lapsed = lambda self: asyncio.Future()
else:
    vms.cleaner = None
main(sys.argv[2:])
