"""Standing in for a service, and checking a fake against the real thing."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

from wakeline._internal.calls import providers
from wakeline._internal.calls.backend import Call
from wakeline._internal.calls.proxies import BlockingCall, proxy_class
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.objects.documents import ABSENT, Json, changes, field_of
from wakeline._internal.secrets.redaction import Redactor
from wakeline.controller import Controller
from wakeline.replay import diffs
from wakeline.simulation import stubs
from wakeline.worker_context import WorkerContext
from wakeline_reconciler.execution.recorded_errors import OBJECT, error_fields

S = TypeVar("S")

_UNCAUGHT = "(an error that was not caught)"


def stub(service: type, /, **answers: object) -> Callable[[], object]:
    """For `fakes=`: a stand-in that gives each named method this answer.

    An answer is a value, an exception to raise, or a function of the method's arguments. Any other
    method returns the plainest value that its annotation allows. The stand-in's `calls` has a
    tuple for each call: the method's name, and then its arguments.
    """
    return stubs.maker(service, answers)


def compare_fake(
    controller: Controller[Any],
    service: type[S],
    calls: Callable[[S], Awaitable[object]],
    *,
    ignore: Sequence[str] = (),
) -> int:
    """Run `calls` against the real service and against its fake, and return how many it made.

    It raises `AssertionError` with each call that the two answer differently. An error counts as
    the same if its class has the same name, and it has the same HTTP status or error code.

    :param calls: An `async` function that takes the service, and awaits some of its methods.
    :param ignore: Results that may differ: a method's name, or a field of it as in `create.id`.
    """
    for name, given in (("services", controller.services), ("fakes", controller.fakes)):
        if service not in given:
            raise TypeError(f"controller {controller.name} lacks {service.__name__} in {name}=")
    providers.check(service, real := controller.services[service])
    redactor = Redactor()

    async def both() -> list[list[_Exchange]]:
        sides = real, controller.fakes[service]()
        return [await _Side(service, redactor).run(each, calls) for each in sides]

    with ThreadPoolExecutor(1) as thread:  # The test may be running an event loop of its own.
        of_real, of_fake = thread.submit(asyncio.run, both()).result()
    if not of_real:
        raise AssertionError(f"nothing was compared: call a method of {service.__name__}")
    if lines := list(_differences(of_real, of_fake, ignore)):
        head = f"the fake of {service.__name__} differs from the real one:"
        raise AssertionError(redactor.scrub("\n".join([head, *lines])))
    return len(of_real)


class _Exchange(NamedTuple):
    method: str
    arguments: Json
    answer: Any
    """Its result, or else what stands for its error."""

    def __str__(self) -> str:
        return f"{self.method}({', '.join(map(diffs.show, self.arguments.values()))})"


class _Raised(str):
    pass


class _Side:
    def __init__(self, service: type, redactor: Redactor) -> None:
        self._service, self._redactor = service, redactor
        self._provider: object = None
        self._exchanges: list[_Exchange] = []
        self._last_error: Exception | None = None
        self.blocking_calls: list[BlockingCall] = []

    async def run(
        self, given: object, calls: Callable[[Any], Awaitable[object]]
    ) -> list[_Exchange]:
        async with AsyncExitStack() as stack:
            if providers.is_opener(given):
                given = await stack.enter_async_context(providers.opening(given, WorkerContext()))
            self._provider = given
            try:
                await calls(proxy_class(self._service)(self))
            except Exception as error:
                if error is not self._last_error:
                    raise
                # Both sides may fail alike, and the calls after it must not pass for compared.
                self._exchanges.append(_Exchange(_UNCAUGHT, {}, None))
        for each in self.blocking_calls:
            each.require_started()
        return self._exchanges

    async def perform(self, call: Call) -> Any:
        assert isinstance(call, ServiceCall)
        operation, hide = call.operation, self._redactor.hide
        places = operation.sensitive_arguments
        shown = {name: hide(x, places.get(name, ())) for name, x in call.arguments.items()}
        try:
            result = await operation.serve(getattr(self._provider, operation.name), call.arguments)
        except Exception as error:
            self._last_error = error
            self._exchanges.append(_Exchange(operation.name, shown, _raised(error)))
            raise
        hidden = hide(result, operation.result.sensitive)
        self._exchanges.append(_Exchange(operation.name, shown, hidden))
        return result


def _raised(error: Exception) -> _Raised:
    response = field_of(error_fields(error), "data", "response")
    code = field_of(response, OBJECT, "status_code") or field_of(response, "Error", "Code")
    return _Raised(f"raises {type(error).__name__}" + (f" ({code})" if code else ""))


def _differences(
    of_real: list[_Exchange], of_fake: list[_Exchange], ignore: Sequence[str]
) -> Iterator[str]:
    for number, (real, fake) in enumerate(zip_longest(of_real, of_fake), start=1):
        if real is None or fake is None or real.method != fake.method:
            if _UNCAUGHT not in (each.method for each in (real, fake) if each):
                yield f"  from call {number} on, they were not given the same calls"
            return
        if real.method == _UNCAUGHT:
            last = of_real[number - 2]
            yield f"  {last} {last.answer} in both, which ended the calls: catch it"
            return
        has_raised = isinstance(real.answer, _Raised) or isinstance(fake.answer, _Raised)
        for path, one, other in changes(real.answer, fake.answer, real.method):
            if has_raised or not any(_is_within(path, each) for each in ignore):
                where = path.removeprefix(real.method)
                yield f"  {number}. {real}{where}: real {_shown(one)}, fake {_shown(other)}"


def _is_within(path: str, ignored: str) -> bool:
    return path == ignored or path.startswith((f"{ignored}.", f"{ignored}["))


def _shown(answer: Any) -> str:
    if isinstance(answer, _Raised):
        return answer
    return "lacks it" if answer is ABSENT else f"returns {diffs.show(answer)}"
