"""The promises, judged from the API server, the record of calls, and what was stored.

Nothing here imports Wakeline. Each function yields one sentence for each breach.
"""

import base64
import math
import re
from collections import Counter

_EFFECTS = ("create", "start", "resize", "post")


def nothing_is_lost(vms, servers, delete_asked):
    """A restore can bring back a VM whose server went at its deletion."""
    owners = {server["owner"]["uid"] for server in servers}
    by_id = {server["id"]: server for server in servers}
    for vm in vms:
        metadata, status = vm["metadata"], vm["status"]
        server = by_id.get(status.get("server", {}).get("id"))
        if "deletionTimestamp" in metadata:
            yield f"1: {metadata['name']} is still being deleted"
        elif metadata["uid"] in delete_asked and metadata["uid"] not in owners:
            if "its disk is on no host" not in status.get("reason", ""):
                yield f"4: {metadata['name']} does not say that it has lost its server"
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
        tokens = [
            part["metadata"]["name"]
            for part in parts
            if part["metadata"]["name"].startswith("token-")
            and part["metadata"]["ownerReferences"][0]["uid"] == uid
        ]
        if "deletionTimestamp" in batch["metadata"]:
            yield f"1: {name} is still being deleted"
        elif batch.get("status", {}).get("posted") != spec["value"]:
            yield f"1: the timer or the retry of {name} has not fired"
        elif children != wanted:
            yield f"1: {name} has the children {children}, and should have {wanted}"
        elif batch["status"].get("tokens", []) != sorted(tokens):
            yield f"1: {name} has not heard that its tokens are now {tokens}"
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
    owners = Counter(each["owner"]["uid"] for each in servers if each["state"] == "running")
    uids = {vm["metadata"]["uid"] for vm in vms}
    for uid, count in owners.items():
        if count > (uid in uids):
            yield f"3: {uid} has {count} running servers, and {'one' if uid in uids else 'no'} VM"


def _lived_through_a_restore(calls, restores, uid, moment):
    born = next((call["at"] for call in calls if call["uid"] == uid), 0)
    return any(born <= each <= moment for each in restores)


def servers_go_before_their_vms(calls, seen_gone, restores):
    """A process that is killed in a call leaves no end of it, so the beginning counts."""
    removals = {}
    for call in calls:
        if call["call"] == "remove":
            removals.setdefault(call["uid"], call["at"])
    for uid, gone in seen_gone.items():
        is_late = removals.get(uid, math.inf) >= gone
        if is_late and not _lived_through_a_restore(calls, restores, uid, gone):
            yield f"3: the server of {uid} outlived its VM"


def none_stopped_or_made_twice(calls, delete_asked, restores):
    made = Counter()
    for call in calls:
        wanted = call["at"] < delete_asked.get(call["uid"], math.inf)
        made[call["uid"]] += wanted and "made" in call
        is_stop = wanted and call["call"] == "stop"
        if is_stop and not _lived_through_a_restore(calls, restores, call["uid"], call["at"]):
            yield f"4: the server of {call['uid']} was stopped while its VM was wanted"
    yield from (f"4: {uid} had {count} servers made" for uid, count in made.items() if count > 1)


def no_disk_goes_unasked(calls, delete_asked, servers):
    """By the record of calls, and by what the host has, which must have been listed after that."""
    have_run, present = set(), {each["id"] for each in servers}
    made = {call["uid"]: call["made"] for call in reversed(calls) if "made" in call}
    for call in calls:
        uid = call["uid"]
        if (call["call"], call["edge"]) == ("start", "end"):
            have_run.add(uid)
        is_asked = call["at"] >= delete_asked.get(uid, math.inf)
        if call["call"] == "remove" and uid in have_run and not is_asked:
            yield f"8: the server of {uid} had run, and was removed though nobody asked for that"
    for uid in sorted(have_run & made.keys() - delete_asked.keys()):
        if made[uid] not in present:
            yield f"8: the disk of {uid} is gone, and nobody asked for that"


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
