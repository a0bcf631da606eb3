"""What a real API server's OpenAPI says of its own kinds, and the client's models do not.

`make openapi` rewrites the simulation's copy.
"""

import json
import tempfile
from pathlib import Path

from kubernetes import client, config

from tests.support.servers import ControlPlane
from wakeline.simulation.apiserver.builtin_schemas import KEYWORDS_FILE

OF_A_FIELD = (
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
    "enum",
)


def keywords(plane):
    """By the name of a model, and then by field."""
    with config.new_client_from_config(str(plane.api.kubeconfig)) as api:

        def get(path):
            request = api.param_serialize("GET", path, auth_settings=["BearerToken"])
            return json.loads(api.call_api(*request).read())

        paths = [each for each in get("/openapi/v3")["paths"] if each.endswith(("/v1", "/v2"))]
        documents = [get(f"/openapi/v3/{each}") for each in sorted(paths)]
    schemas = {
        k: v for each in documents for k, v in each.get("components", {}).get("schemas", {}).items()
    }
    found = {}
    for name, schema in sorted(schemas.items()):
        *_, version, kind = name.split(".")
        model = f"{version.capitalize()}{kind}"
        if not (
            name.startswith(("io.k8s.api.", "io.k8s.apimachinery.")) and hasattr(client, model)
        ):
            continue
        fields = {"": schema, **schema.get("properties", {})}
        if kept := {field: said for field in fields if (said := of_field(fields[field]))}:
            found[model] = kept
    return found


def of_field(schema):
    said = {name: schema[name] for name in OF_A_FIELD if name in schema}
    if said.get("x-kubernetes-list-type") == "atomic":
        del said["x-kubernetes-list-type"]  # As a list is unless it says otherwise.
    # An empty default is only Go's zero value, which is never stored.
    return said | ({"default": schema["default"]} if schema.get("default") else {})


def as_text(found):
    lines = (f"{json.dumps(k)}: {json.dumps(v, sort_keys=True)}" for k, v in sorted(found.items()))
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        plane = ControlPlane(Path(folder))
        try:
            plane.start()
            KEYWORDS_FILE.write_text(as_text(keywords(plane)))
        finally:
            plane.kill()
