"""Calling a webhook as a worker would, without a server."""

from wakeline._internal.secrets.declarations import Declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline._internal.serving import admission
from wakeline._internal.serving.webhook_calls import Caller


async def defaulted(controller, document):
    caller = Caller(controller, None, Declarations(), Redactor())
    return await admission.defaulted(caller, document, None)
