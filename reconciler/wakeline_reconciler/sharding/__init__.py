"""Which worker holds which partition. A partition that is held goes on to `sources`."""
