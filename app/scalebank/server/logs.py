"""The log: one JSON object to a line, on standard error."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

_STANDARD = {*logging.makeLogRecord({}).__dict__, "message", "color_message"}


def configure(level: str, *filters: logging._FilterType) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json())
    handler.filters.extend(filters)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("scalebank").setLevel(level.upper())
    logging.captureWarnings(True)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "pid": record.process,
        }
        for name, value in record.__dict__.items():
            if name not in _STANDARD and isinstance(value, str | int | float):
                entry[name] = value
        if record.exc_info and (error := record.exc_info[1]):
            # Past their first line, the messages of PostgreSQL and pydantic quote the data.
            entry["error"] = f"{type(error).__name__}: {str(error).partition('\n')[0][:300]}"
            if record.levelno >= logging.ERROR:
                frames = traceback.extract_tb(error.__traceback__)
                entry["traceback"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        return json.dumps(entry)
