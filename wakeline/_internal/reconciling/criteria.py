"""The arguments of a list that say which objects it wants. No I/O."""

from collections.abc import Mapping

from wakeline._internal.models import model_paths
from wakeline._internal.objects import field_paths, selectors
from wakeline.errors import PermanentError, encodable
from wakeline.resource import Resource


def criteria_for(
    kind: type[Resource],
    labels: Mapping[str, str] | None,
    selector: object,
    fields: Mapping[str, object] | None,
) -> tuple[str, dict[str, str]]:
    """The label selector, and the value of each field."""
    try:
        text = selectors.as_text(labels, selector)
    except ValueError as error:
        raise PermanentError(str(error), reason="InvalidLabel") from None
    values = {}
    for path, value in (fields or {}).items():
        model_paths.check(kind, path)
        values[path] = encodable(field_paths.as_text(value))
    return text, values
