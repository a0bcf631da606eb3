"""From a typed resource to its CustomResourceDefinition."""

from collections.abc import Iterator, Sequence
from typing import Any

from wakeline._internal.models import model_paths
from wakeline._internal.models.structural import structural_schema
from wakeline._internal.objects.documents import Json, clone
from wakeline._internal.reconciling.registrations import Version
from wakeline.errors import SetupError
from wakeline.resource import Resource

_OURS_TO_SET = ("name", "served", "storage", "schema", "subresources", "additionalPrinterColumns")
_OPEN = "x-kubernetes-preserve-unknown-fields"
_DECLARED = "wakeline/versions"
"""On a CRD with several versions. One that is in it, and no longer in the code, was dropped."""


def definition(resource: type[Resource], others: Sequence[Version] = ()) -> Json:
    kind, hub = resource.__kind__, _version(resource)
    versions = [hub, *(_other_version(each, hub) for each in others)]
    metadata: Json = {"name": str(kind)}
    if others:
        metadata["annotations"] = {_DECLARED: ",".join(each["name"] for each in versions)}
    names: Json = {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()}
    if resource.__short_names__:
        names["shortNames"] = list(resource.__short_names__)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {
            "group": kind.group,
            "names": names,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": versions,
        },
    }


def with_open_status(document: Json) -> Json:
    """It keeps the fields that the model lacks, as an earlier operator's results are."""
    opened = clone(document)
    for version in opened["spec"]["versions"]:
        fields = version["schema"]["openAPIV3Schema"]["properties"]
        fields.setdefault("status", {"type": "object"})[_OPEN] = True
    return opened


def over(installed: Json | None, wanted: Json) -> Json:
    """The wanted CRD, with what else the installed one has: `versions` is replaced as a whole."""
    spec = wanted["spec"] | _conversion_over(installed, wanted)
    if installed is None:
        return wanted | {"spec": spec}
    ours = {each["name"]: each for each in wanted["spec"]["versions"]}
    versions = {each["name"]: each for each in _without_dropped(installed, ours)}
    hub = wanted["spec"]["versions"][0]
    stored = next(each for each in installed["spec"]["versions"] if each["storage"])
    is_foreign = stored["name"] not in ours
    if is_foreign and not _converts(installed) and stored["schema"] != hub["schema"]:
        raise SetupError(
            f"{wanted['metadata']['name']} stores its objects as {stored['name']}, with another "
            f"schema than {hub['name']} and no conversion webhook, so fields would be lost. "
            f"Declare {stored['name']} with the controller's serves(), or add the version that "
            "`wakeline manifests` prints to that CRD yourself"
        )
    for name, each in ours.items():
        before = versions.get(name, {})
        merged = {key: value for key, value in before.items() if key not in _OURS_TO_SET} | each
        merged["storage"] = each is hub and not is_foreign
        if subresources := before.get("subresources", {}) | each.get("subresources", {}):
            merged["subresources"] = subresources
        versions[name] = merged
    condition = {"resourceVersion": installed["metadata"]["resourceVersion"]}
    spec["versions"] = list(versions.values())
    return wanted | {"metadata": wanted["metadata"] | condition, "spec": spec}


def narrowed(installed: Json, body: Json) -> dict[str, Json]:
    """The new schema of each stored version in which it may drop a field."""
    before, after = (
        {x["name"]: x["schema"]["openAPIV3Schema"] for x in each["spec"]["versions"] if x["served"]}
        for each in (installed, body)
    )
    stored = installed["status"].get("storedVersions") or ()
    is_open = installed["spec"].get("preserveUnknownFields")
    return {
        name: after[name]
        for name in stored
        if name in before and name in after and (is_open or _is_narrower(after[name], before[name]))
    }


def dropped_fields(value: Any, schema: Json, path: str = "") -> Iterator[str]:
    """Those of an object that the API server would prune under this schema."""
    if isinstance(value, list) and "items" in schema:
        for each in value:
            yield from dropped_fields(each, schema["items"], f"{path}[]")
    elif isinstance(value, dict):
        for name, each in value.items():
            below = f"{path}.{name}".removeprefix(".")
            if (inner := _schema_of(name, schema)) is None:
                yield below
            elif below != "metadata":
                yield from dropped_fields(each, inner, below)


def _is_narrower(new: Json, old: Json) -> bool:
    if old.get(_OPEN) or "additionalProperties" in old:
        return bool(_keeps(new) != _keeps(old))
    if "items" in old:
        return _is_narrower(new.get("items", new), old["items"])
    return any(
        (inner := _schema_of(name, new)) is None or _is_narrower(inner, each)
        for name, each in old.get("properties", {}).items()
    )


def _keeps(schema: Any) -> Any:
    """What of a schema decides which fields are kept."""
    if not isinstance(schema, dict):
        return schema
    fields = {name: _keeps(each) for name, each in schema.get("properties", {}).items()}
    return (
        schema.get(_OPEN),
        fields,
        _keeps(schema.get("items", schema.get("additionalProperties"))),
    )


def _schema_of(name: str, schema: Json) -> Json | None:
    inner = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
    if isinstance(inner, dict):
        return inner
    return {_OPEN: True} if inner or schema.get(_OPEN) else None


def ends_conversion(installed: Json, wanted: Json) -> bool:
    """Whether it has a conversion webhook of ours that is no longer wanted."""
    is_ours = _converts(installed) and has_declared_versions(installed)
    return is_ours and "conversion" not in wanted["spec"]


def _converts(installed: Json) -> bool:
    return bool(installed["spec"].get("conversion", {}).get("strategy") == "Webhook")


def has_declared_versions(installed: Json) -> bool:
    return bool(_declared(installed))


def _declared(installed: Json) -> list[str]:
    listed: str = installed["metadata"].get("annotations", {}).get(_DECLARED, "")
    return listed.split(",") if listed else []


def _without_dropped(installed: Json, ours: Json) -> list[Json]:
    dropped = {name for name in _declared(installed) if name not in ours}
    for name in sorted(dropped & set(installed["status"].get("storedVersions") or ())):
        raise SetupError(
            f"{installed['metadata']['name']} may still have objects that are stored as {name}. "
            f"Keep {name} in the code, run `wakeline upgrade-storage`, and drop it then"
        )
    return [each for each in installed["spec"]["versions"] if each["name"] not in dropped]


def _conversion_over(installed: Json | None, wanted: Json) -> Json:
    """A conversion webhook without an address keeps the one that it has."""
    ours = wanted["spec"].get("conversion")
    if ours is None or "clientConfig" in ours["webhook"]:
        return {}
    if installed and "webhook" in installed["spec"].get("conversion", {}):
        return {"conversion": installed["spec"]["conversion"]}
    raise SetupError(
        f"{wanted['metadata']['name']} needs its conversion webhook. Pass --webhook-url, or apply "
        "the output of `wakeline manifests --deploy`"
    )


def _version(resource: type[Resource]) -> Json:
    version: Json = {
        "name": resource.__kind__.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": _root_schema(resource)},
    }
    if "status" in resource.model_fields:
        version["subresources"] = {"status": {}}
    if scale := resource.__scale__:
        paths = {"specReplicasPath": scale.spec, "statusReplicasPath": scale.status}
        if scale.selector:
            paths["labelSelectorPath"] = scale.selector
        for path in paths.values():
            try:
                model_paths.check(resource, path)
            except ValueError as error:
                raise SetupError(f"{error}. Correct its Scale()") from None
        version.setdefault("subresources", {})["scale"] = paths
    if resource.__columns__:
        version["additionalPrinterColumns"] = [
            *({"name": c.name, "type": c.type, "jsonPath": c.path} for c in resource.__columns__),
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ]
    return version


def _other_version(other: Version, hub: Json) -> Json:
    version: Json = _version(other.resource) | {"storage": False}
    shapes = [shape(each["schema"]["openAPIV3Schema"]) for each in (version, hub)]
    if other.to_hub is None and shapes[0] != shapes[1]:
        raise SetupError(
            f"{version['name']} of {other.resource.__kind__} has other fields than {hub['name']}, "
            "so some would be lost: pass to_hub= and from_hub= to serves()"
        )
    if other.deprecated:
        version["deprecated"] = True
    if other.deprecated and isinstance(other.deprecated, str):
        version["deprecationWarning"] = other.deprecated
    return version


def shape(schema: Any) -> Any:
    """Its fields and their types, whatever their rules and descriptions."""
    if not isinstance(schema, dict):
        return None
    fields = {name: shape(each) for name, each in schema.get("properties", {}).items()}
    return (
        schema.get("type"),
        fields,
        shape(schema.get("items", schema.get("additionalProperties"))),
    )


def _root_schema(resource: type[Resource]) -> Json:
    schema = structural_schema(resource)
    schema["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    if "status" in schema.get("required", ()):
        schema["required"].remove("status")
    if (status := schema["properties"].get("status")) and not status.get("required"):
        status["default"] = {}  # The status's own defaults then show from the start, unwritten.
    return schema
