"""Log records as JSON lines, for the crawler and the server alike."""

import json
import logging
from datetime import UTC, datetime


class JsonFormatter(logging.Formatter):
    def __init__(self, scrapy_settings: object = None) -> None:
        super().__init__()

    def format(self, record: logging.LogRecord) -> str:
        line = (record.levelname.lower(), record.name, super().format(record))
        return format_json_line(*line, **getattr(record, "fields", {}))


def format_json_line(level: str, logger: str, message: str, **fields: object) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return json.dumps({"time": time, "level": level, "logger": logger, "message": message} | fields)
