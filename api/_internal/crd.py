"""From a typed resource to its CustomResourceDefinition."""

from wakeline._internal.documents import Json
from wakeline._internal.structural import structural_schema
from wakeline.errors import SetupError
from wakeline.resource import Resource

_OURS_TO_SET = ("name", "served", "storage", "schema", "subresources", "additionalPrinterColumns")


def definition(resource: type[Resource]) -> Json:
    kind = resource.__kind__
    version: Json = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": _root_schema(resource)},
    }
    if "status" in resource.model_fields:
        version["subresources"] = {"status": {}}
    if resource.__columns__:
        version["additionalPrinterColumns"] = [
            *({"name": c.name, "type": c.type, "jsonPath": c.path} for c in resource.__columns__),
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        ]
    names: Json = {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()}
    if resource.__short_names__:
        names["shortNames"] = list(resource.__short_names__)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(kind)},
        "spec": {
            "group": kind.group,
            "names": names,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "versions": [version],
        },
    }


def over(installed: Json, wanted: Json) -> Json:
    """The wanted CRD, with what else the installed one has: `versions` is replaced as a whole."""
    [ours], versions = wanted["spec"]["versions"], installed["spec"]["versions"]
    before: Json = next((each for each in versions if each["name"] == ours["name"]), {})
    stored = next(each for each in versions if each["storage"])
    converts = installed["spec"].get("conversion", {}).get("strategy") == "Webhook"
    if stored is not before and not converts and stored["schema"] != ours["schema"]:
        raise SetupError(
            f"{wanted['metadata']['name']} stores its objects as {stored['name']}, with another "
            f"schema than {ours['name']} and no conversion webhook, so fields would be lost. Add "
            "the version that `wakeline manifests` prints to that CRD yourself"
        )
    merged = {name: value for name, value in before.items() if name not in _OURS_TO_SET} | ours
    merged["storage"] = stored is before
    if subresources := before.get("subresources", {}) | ours.get("subresources", {}):
        merged["subresources"] = subresources
    kept = [merged if each is before else each for each in versions] + [merged] * (not before)
    condition = {"resourceVersion": installed["metadata"]["resourceVersion"]}
    spec = wanted["spec"] | {"versions": kept}
    return wanted | {"metadata": wanted["metadata"] | condition, "spec": spec}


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
