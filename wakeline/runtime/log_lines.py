"""Log lines, as text or JSON."""

import logging
from datetime import UTC, datetime
from functools import lru_cache

from wakeline._internal.support.terminal import as_json, printable
from wakeline.errors import encodable

_DEBUG_FROM = 4


def _time(record: logging.LogRecord) -> str:
    return f"{_second(int(record.created))}.{int(record.msecs):03}Z"


@lru_cache(maxsize=1)
def _second(since_1970: int) -> str:
    return datetime.fromtimestamp(since_1970, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def _traceback(record: logging.LogRecord) -> str:
    if record.exc_info:
        return logging.Formatter().formatException(record.exc_info)
    return record.exc_text or getattr(record, "traceback", "")


class TextFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        about = f"{fields.pop('controller')} {fields.pop('key')}: " if "key" in fields else ""
        details = " ".join([f"{name}={value}" for name, value in fields.items()])
        line = f"{_time(record)} {record.levelname:<7} {about}{record.getMessage()}"
        text = printable(f"{line} ({details})" if details else line)
        for each in _traceback(record).splitlines():
            text += f"\n    {printable(each)}"
        return text


class JsonFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _time(record), "level": record.levelname.lower()}
        line |= {"message": record.getMessage(), **getattr(record, "fields", {})}
        if text := _traceback(record):
            line["traceback"] = text
        return as_json(
            {name: encodable(x) if isinstance(x, str) else x for name, x in line.items()}
        )


def configure(log_format: str, verbosity: int) -> None:
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None  # As the Logging HOWTO advises, where no line shows its caller.
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormat() if log_format == "json" else TextFormat())
    # Libraries stay at warnings whatever the verbosity: below that, they log credentials.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("wakeline").setLevel("DEBUG" if verbosity >= _DEBUG_FROM else "INFO")
    for noisy in ("nats", "sqlalchemy.pool"):  # What they log, we report with its remedy.
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
