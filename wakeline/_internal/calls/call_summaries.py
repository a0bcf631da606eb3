"""A record's calls in a few words, for log lines and history."""

from collections.abc import Iterable

from wakeline._internal.calls import kubernetes
from wakeline._internal.objects.documents import Json

_NAMED = 3


def summarised(calls: Iterable[Json], record: Json) -> list[str]:
    """Calls that differ only in their object share an entry, which stands where the first was."""
    groups: dict[tuple[str, str], list[str]] = {}
    for call in calls:
        plural, name = _object_of(call, record)
        groups.setdefault((call["call"], plural), []).append(name)
    return [_entry(call, plural, names) for (call, plural), names in groups.items()]


def _object_of(call: Json, record: Json) -> tuple[str, str]:
    """Its plural and its name. Neither, for the object under reconcile or a service's call."""
    arguments = call["arguments"]
    resource = arguments.get("resource")
    if "delta" in call or not (call["call"].startswith(kubernetes.PREFIX) and resource):
        return "", ""
    plural = "/".join(
        filter(None, [str(resource).rpartition("/")[2], arguments.get("subresource")])
    )
    match arguments, call.get("result"):
        case {"name": name}, _:
            pass
        case _, {"metadata": {"name": name}}:
            pass
        case {"body": {"metadata": {"name": name} | {"generateName": name}}}, _:
            pass
        case _, list(found):
            return plural, f"({len(found)} found)"
        case _:
            return plural, ""
    namespace = arguments.get("namespace")
    return plural, str(name) if namespace in ("", record["namespace"]) else f"{namespace}/{name}"


def _entry(call: str, plural: str, names: list[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, names)))
    if len(distinct) <= 1:
        times = f"({len(names)} times)" if len(names) > 1 else ""
        return " ".join(filter(None, [call, plural, *distinct, times]))
    more = f" and {len(distinct) - _NAMED} more" if len(distinct) > _NAMED else ""
    return f"{call} {len(distinct)} {plural} ({', '.join(distinct[:_NAMED])}{more})"
