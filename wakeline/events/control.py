"""Questions to every running process. They go past the streams, so a full log stops none."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial

from nats.aio.msg import Msg

from wakeline._internal.objects.documents import Json
from wakeline.events import envelope
from wakeline.events.connection import LogUnavailable, translated_errors
from wakeline.events.envelope import UnreadableRecord
from wakeline.events.log import Log
from wakeline.events.session import Session

Answerers = Mapping[str, Callable[[Json], Iterable[Json]]]
"""By question. Each item of an answer is a message."""

_PATIENCE = 3
_EARLIER_ANSWER_WITHIN = 1
_STRAGGLERS = 0.25


async def answer(log: Log, answerers: Answerers) -> None:
    async def reply(session: Session, question: str, message: Msg) -> None:
        """The client drops what this raises, so a question that we cannot read gets no answer."""
        for fields in answerers[question](envelope.unpack(message.data)):
            if len(payload := envelope.pack(fields)) <= session.max_payload:
                await session.client.publish(message.reply, payload)
            await asyncio.sleep(0)  # A long answer must not hold up reconciles and heartbeats.

    async def listen(session: Session) -> None:
        subscriptions = []
        try:
            with translated_errors():
                for question in answerers:  # Apart, or a long answer would keep the others waiting.
                    subject = session.subjects.question(question)
                    heard = partial(reply, session, question)
                    subscriptions.append(await session.client.subscribe(subject, cb=heard))
            await asyncio.Future()
        finally:  # The connection may outlive us, and others would count on whoever still answers.
            for subscription in subscriptions:
                with suppress(LogUnavailable), translated_errors():
                    await subscription.unsubscribe()

    await log.in_each_session(listen)


async def ask(
    session: Session,
    question: str,
    fields: Json,
    is_enough: Callable[[list[Json]], bool],
    patience: float = _PATIENCE,
) -> list[Json]:
    """Nobody knows how many will answer: this ends soon after there are enough, or in time."""
    return await _gather(session, session.subjects.question(question), fields, is_enough, patience)


async def earlier_processes(session: Session) -> list[str]:
    """The names of those of an earlier format. If there is none, NATS says so at once."""
    answers = []
    for subject in session.subjects.questions_to_earlier_processes:
        answers += await _gather(session, subject, {}, bool, _EARLIER_ANSWER_WITHIN)
    return sorted(str(each.get("process")) for each in answers)


async def _gather(
    session: Session,
    subject: str,
    fields: Json,
    is_enough: Callable[[list[Json]], bool],
    patience: float,
) -> list[Json]:
    answers: list[Json] = []
    inbox = session.client.new_inbox()
    with translated_errors():
        subscription = await session.client.subscribe(inbox)
        await session.client.publish(subject, envelope.pack(fields), reply=inbox)
        with suppress(TimeoutError):
            async with asyncio.timeout(patience) as limit:
                async for message in subscription.messages:
                    if not message.data:  # The server's word that nobody listens.
                        break
                    with suppress(UnreadableRecord):
                        answers.append(envelope.unpack(message.data))
                    if is_enough(answers):
                        limit.reschedule(asyncio.get_running_loop().time() + _STRAGGLERS)
        await subscription.unsubscribe()
    if not answers and (denial := session.client.denial_of(subject)):
        raise denial
    return answers
