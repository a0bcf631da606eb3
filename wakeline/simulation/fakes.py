"""What answers a simulated reconcile's calls outside Kubernetes. It is never the real thing."""

from collections.abc import Callable, Sequence
from typing import Any

from wakeline._internal.calls import providers
from wakeline._internal.calls.operations import FUNCTION, Operation
from wakeline.controller import Controller
from wakeline.simulation import stubs
from wakeline.simulation.stubs import Stub


class Fakes:
    def __init__(self, controllers: Sequence[Controller[Any]]) -> None:
        given = {real: fake for each in controllers for real, fake in each.fakes.items()}
        self._of_functions = {x: fake for x, fake in given.items() if not isinstance(x, type)}
        makers: dict[type, Callable[[], object]] = {
            **{x: stubs.maker(x, {}) for each in controllers for x in each.services},
            **{x: make for x, make in given.items() if isinstance(x, type)},
            **{x: x for x in self._of_functions.values() if isinstance(x, type)},
        }
        self.by_service = {service: make() for service, make in makers.items()}
        """A class that stands for functions is under its own name."""
        self._stubbed = {x.__name__ for x, fake in self.by_service.items() if type(fake) is Stub}
        self.stubbed_effects: set[str] = set()
        """Nothing shows what these would have made, or left behind."""

    def provide(self, operation: Operation) -> Callable[..., Any]:
        if operation.service == FUNCTION:
            return self._for_function(operation)
        if operation.is_effect and operation.service in self._stubbed:
            self.stubbed_effects.add(operation.service)
        return providers.find(self.by_service, operation)

    def _for_function(self, operation: Operation) -> Callable[..., Any]:
        fake = self._of_functions.get(operation.function)
        if isinstance(fake, type):
            method: Callable[..., Any] = getattr(self.by_service[fake], operation.name)
            return method
        if operation.is_effect:
            self.stubbed_effects.add(operation.name)
        return fake or (lambda *args, **kwargs: stubs.plainest_answer(operation))
