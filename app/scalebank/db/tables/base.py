"""The declarative base, and the column types that tables share."""

from datetime import datetime
from typing import Annotated, Any, ClassVar, get_origin

from sqlalchemy import (
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Identity,
    MetaData,
    Text,
    TypeDecorator,
    func,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, mapped_column

from scalebank.db.formats.base import KEY_LIST, Format, decode_document

Id = Annotated[int, mapped_column(BigInteger, Identity(), primary_key=True)]
BankId = Annotated[int, mapped_column(ForeignKey("bank.id"))]
BlobId = Annotated[int, mapped_column(ForeignKey("blob.id"))]
FormatVersion = Annotated[int, mapped_column(server_default="1")]
Now = Annotated[datetime, mapped_column(server_default=func.now())]

APPEND_ONLY = {"info": {"append_only": True}}
"""Table arguments for history: the migration has PostgreSQL refuse UPDATE, DELETE and TRUNCATE."""


class VersionedJson(TypeDecorator[Any]):
    """A JSONB column whose Python value is a storage model of one of `formats`, upgraded on read.

    Query the whole column: a JSON path would bypass the upgrade.
    """

    impl = JSONB
    cache_ok = True

    def __init__(self, *formats: Format[Any]) -> None:
        super().__init__(none_as_null=True)
        self.formats = formats

    def process_bind_param(self, value: Any, dialect: Dialect) -> dict[str, Any] | None:
        if value is None:
            return None
        for candidate in self.formats:
            if type(value) is (get_origin(candidate.model_type) or candidate.model_type):
                return candidate.encode(value)
        raise TypeError(f"{type(value).__name__} is not a storage model of this column.")

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else decode_document(self.formats, value)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pk",
            "fk": "%(table_name)s_%(column_0_name)s_fk",
            "uq": "%(table_name)s_%(column_0_N_name)s_uq",
            "ix": "%(table_name)s_%(column_0_N_name)s_ix",
            "ck": "%(table_name)s_%(constraint_name)s_ck",
        }
    )
    # The "C" collation makes order the same on every server.
    type_annotation_map: ClassVar = {
        str: Text(collation="C"),
        int: BigInteger,
        float: Double,
        datetime: DateTime(timezone=True),
        list[str]: VersionedJson(KEY_LIST),
    }
