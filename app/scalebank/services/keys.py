"""Records by the keys that callers chose, and what happens when a key is used again."""

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank.db.formats.base import StorageModel
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.base import Base
from scalebank.db.tables.calibrations import Calibration
from scalebank.db.tables.jobs import Job
from scalebank.db.tables.metrics import Metric, ReportingScale
from scalebank.errors import Conflict, NotFound


def find[Row: Base](session: Session, table: type[Row], bank: Bank, key: str) -> Row | None:
    return session.scalar(select(table).filter_by(bank_id=bank.id, key=key).limit(1))


def get[Row: Base](session: Session, table: type[Row], bank: Bank, key: str) -> Row:
    row = find(session, table, bank, key)
    if row is None:
        raise NotFound("not_found", f"Bank '{bank.key}' has no {_word(table)} '{key}'. Check the spelling.")
    return row


def require_same(same: bool, table: type[Base], key: str) -> None:
    if not same:
        raise Conflict(
            "key_in_use", f"The {_word(table)} '{key}' exists with other content. Choose another key."
        )


def require_retry(
    stored: StorageModel, retry: StorageModel, request: BaseModel, table: type[Base], key: str
) -> None:
    """Raise `key_in_use` unless `retry`, the stored form of `request`, repeats the `stored` request."""
    require_same(stored.matches_retry(retry, request.model_fields_set), table, key)


def abandoned(job: Job, *, has_result: bool) -> bool:
    """Whether a request came to nothing, so that its key is free again."""
    return job.finished_at is not None and not has_result


def reserve_scale_name(session: Session, table: type[Base], bank: Bank, key: str) -> None:
    """Calibrations, metrics and reporting scales all name scales, so they may not share a key."""
    for other in (Calibration, Metric, ReportingScale):
        if other is not table and find(session, other, bank, key) is not None:
            raise Conflict("key_in_use", f"'{key}' already names a {_word(other)}. Choose another key.")


def _word(table: type[Base]) -> str:
    return str(table.__tablename__).replace("_", " ")
