"""Taking a reconcile's sensitive values out of whatever it logs, through any logger or handler."""

import logging
from functools import cache
from typing import Any

from wakeline.errors import scrubber


@cache
def scrub_from_now_on() -> None:
    make = logging.getLogRecordFactory()

    def scrubbed(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        if (scrub := scrubber.get()) is str:  # No reconcile is under way.
            return record
        try:
            message = record.getMessage()
        except Exception:  # A handler would print its arguments, to show the mistake.
            message = f"{record.msg} {record.args}"
            record.msg, record.args = message, None
        if (clean := scrub(message)) != message:
            record.msg, record.args = clean, None
        if record.exc_info:
            text = logging.Formatter().formatException(record.exc_info)
            if (clean := scrub(text)) != text:
                record.exc_info, record.exc_text = None, clean
        return record

    logging.setLogRecordFactory(scrubbed)
