"""The promises, judged from the API server, the record of calls, and what was stored.

Nothing here imports Wakeline. Each function yields one sentence for each breach.
"""

import base64
import math
import re
from collections import Counter

_EFFECTS = ("create", "start", "resize", "post")


def nothing_is_lost(vms, servers):
    by_id = {server["id"]: server for server in servers}
    for vm in vms:
        metadata, status = vm["metadata"], vm["status"]
        server = by_id.get(status.get("server", {}).get("id"))
        if "deletionTimestamp" in metadata:
            yield f"1: {metadata['name']} is still being deleted"
        elif (status["phase"], status.get("observedGeneration")) != (
            "Active",
            metadata["generation"],
        ):
            yield f"1: {metadata['name']} is not reconciled at its newest generation"
        elif not server or server["state"] != "running":
            yield f"1: {metadata['name']} is Active without a running server"
        elif server["size"]["millicores"] != vm["spec"]["resource"]["cpu"] * 1000:
            yield f"1: {metadata['name']} has a server of another size"


def no_batch_is_lost(batches, parts, rows):
    states = {row["uid"]: row["state"] for row in rows}
    for batch in batches:
        name, uid, spec = batch["metadata"]["name"], batch["metadata"]["uid"], batch["spec"]
        wanted = {f"{uid}-{number}": str(spec["value"]) for number in range(spec["parts"])}
        children = {
            part["metadata"]["name"]: part["data"]["value"]
            for part in parts
            if part["metadata"]["name"].startswith(uid)
        }
        if "deletionTimestamp" in batch["metadata"]:
            yield f"1: {name} is still being deleted"
        elif batch.get("status", {}).get("posted") != spec["value"]:
            yield f"1: the timer or the retry of {name} has not fired"
        elif children != wanted:
            yield f"1: {name} has the children {children}, and should have {wanted}"
        elif states.get(uid, {}).get("value") != spec["value"]:
            yield f"1: the stored state of {name} is not of its newest reconcile"


def one_at_a_time(calls, resumptions):
    """A reconcile begins with `find`. Once another process has begun one, no effect may follow.

    The exception is a process's very first call after a pause, which it may have begun before.
    """
    excused = set()
    for pid, moment in resumptions:
        later = (n for n, call in enumerate(calls) if call["pid"] == pid and call["at"] >= moment)
        excused.add(next(later, None))
    finder = {}
    for number, call in enumerate(calls):
        if call["edge"] == "end" or (number in excused and call["call"] != "find"):
            continue
        if call["call"] == "find":
            finder[call["uid"]] = call["pid"]
        elif call["call"] in _EFFECTS and finder[call["uid"]] != call["pid"]:
            yield f"2: process {call['pid']} began a {call['call']} out of turn, at {call['at']}"


def one_vm_one_server(vms, servers):
    owners, uids = (
        Counter(s["owner"]["uid"] for s in servers),
        {vm["metadata"]["uid"] for vm in vms},
    )
    for uid, count in owners.items():
        if count > (uid in uids):
            yield f"3: {uid} has {count} servers, and {'one' if uid in uids else 'no'} VM"


def servers_go_before_their_vms(calls, seen_gone):
    """A process that is killed in a call leaves no end of it, so the beginning counts."""
    removals = {}
    for call in calls:
        if call["call"] == "remove":
            removals.setdefault(call["uid"], call["at"])
    for uid, gone in seen_gone.items():
        if removals.get(uid, math.inf) >= gone:
            yield f"3: the server of {uid} outlived its VM"


def none_destroyed_or_made_twice(calls, delete_asked):
    made = Counter()
    for call in calls:
        wanted = call["at"] < delete_asked.get(call["uid"], math.inf)
        made[call["uid"]] += wanted and "made" in call
        if wanted and call["call"] in ("stop", "remove"):
            yield f"4: the server of {call['uid']} got a {call['call']} while its VM was wanted"
    yield from (f"4: {uid} had {count} servers made" for uid, count in made.items() if count > 1)


def quiet_at_rest(before, after):
    yield from (f"5: {what} changed at rest" for what in before if before[what] != after[what])


def replays_exactly(exit_code, summary):
    """A gap stands for what a killed worker had not yet written."""
    if exit_code or not re.fullmatch(r"[1-9][\d,]* same(, [\d,]+ (gaps?|skipped))*", summary):
        yield f"6: the journal replays as {summary!r}"


def no_secret_in(place, content, secrets):
    for secret in (each.encode() for each in secrets):
        if secret in content or base64.b64encode(secret) in content:
            yield f"7: a planted secret is in {place}"
