"""When things happened, as places in the record of calls, since some clocks are wrong."""

import json


class Marks:
    def __init__(self, record):
        record.touch()
        self._record = record
        self.resumptions = []
        """Each process that went on after a pause, and when."""
        self.delete_asked = {}
        """When the deletion of each UID was first asked for."""
        self.seen_gone = {}
        """When each UID that had been Active was first found to be gone."""
        self.restores = []
        """When etcd went back to an old copy."""

    def now(self):
        return self._record.stat().st_size

    def calls(self):
        """In the order in which they were appended. The `at` of each is comparable with `now`."""
        calls, at = [], 0
        for line in self._record.read_bytes().split(b"\n")[:-1]:
            calls.append(json.loads(line) | {"at": at})
            at += len(line) + 1
        return calls
