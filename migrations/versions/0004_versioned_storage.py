"""Large values in chunks, diagonal errors as diagonals, and format versions for hashed rows."""

import io
import json
import zipfile

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

CHUNK_SIZE = 16 << 20

# The server splits each value: one over 512 MiB cannot be sent to a client as text. Concatenation
# decompresses it once, where each `substring` would otherwise do so from the start.
CREATE_FUNCTIONS = f"""
CREATE FUNCTION split_value(stored bytea) RETURNS TABLE (number bigint, data bytea) LANGUAGE plpgsql AS $$
DECLARE
    value bytea := stored || ''::bytea;
BEGIN
    FOR chunk_number IN 0 .. (length(value) - 1) / {CHUNK_SIZE} LOOP
        number := chunk_number;
        data := substring(value FROM chunk_number * {CHUNK_SIZE} + 1 FOR {CHUNK_SIZE});
        RETURN NEXT;
    END LOOP;
END
$$;

CREATE FUNCTION store_blob(value bytea) RETURNS bigint LANGUAGE plpgsql STRICT AS $$
DECLARE
    new_id bigint;
BEGIN
    INSERT INTO blob DEFAULT VALUES RETURNING id INTO new_id;
    INSERT INTO blob_chunk SELECT new_id, number, data FROM split_value(value);
    RETURN new_id;
END
$$
"""

BLOB_COLUMNS = {
    "calibration_result": {"summary": "convert_to(summary::text, 'UTF8')", "parameters": "parameters"},
    "link_revision": {
        "uncertainty": "uncertainty",
        "refit": "refit",
        "refit_summary": "convert_to(refit_summary::text, 'UTF8')",
    },
}


def upgrade() -> None:
    op.create_table(
        "blob",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("blob_pk")),
    )
    create_chunk_table("blob_chunk", "blob_id", "blob.id", None)
    create_chunk_table("dataset_chunk", "dataset_id", "dataset_content.dataset_id", "CASCADE")
    op.get_bind().exec_driver_sql(CREATE_FUNCTIONS, execution_options={"no_parameters": True})
    move_blobs()
    move_responses()
    op.execute("DROP FUNCTION store_blob, split_value")
    compact_diagonal_errors()
    op.execute("SELECT make_append_only('blob'), make_append_only('blob_chunk')")

    # A constant default changes the catalog only, so no hashed row is rewritten.
    for table in ("audit_event", "bank_value"):
        op.add_column(table, sa.Column("format_version", sa.BigInteger(), server_default="1", nullable=False))
    # The replicates of an unfinished bootstrap are computed again from its seed.
    op.execute("UPDATE bootstrap_chunk SET constants = NULL, claims = 0")
    # An open loop is identified by its constants, and no longer by the text of its equation.
    op.execute(
        r"UPDATE finding SET evidence = regexp_replace(evidence, '^.*\] = (\S+) \* .*\] (\+|(-)) (\S+)$', "
        r"'\1 \3\4') WHERE kind = 'open_loop'"
    )


def create_chunk_table(table: str, owner_column: str, owner: str, on_delete: str | None) -> None:
    op.create_table(
        table,
        sa.Column(owner_column, sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            [owner_column], [owner], name=op.f(f"{table}_{owner_column}_fk"), ondelete=on_delete
        ),
        sa.PrimaryKeyConstraint(owner_column, "number", name=op.f(f"{table}_pk")),
    )


def move_blobs() -> None:
    """Changing a column's type rewrites its table, which frees the space of the old values."""
    for table, columns in BLOB_COLUMNS.items():
        changes = (
            f"ALTER {column} TYPE bigint USING store_blob({value})" for column, value in columns.items()
        )
        op.execute(f"ALTER TABLE {table} {', '.join(changes)}")
        for column in columns:
            op.alter_column(table, column, new_column_name=f"{column}_id")
            op.create_foreign_key(op.f(f"{table}_{column}_id_fk"), table, "blob", [f"{column}_id"], ["id"])


def move_responses() -> None:
    op.execute(
        "INSERT INTO dataset_chunk "
        "SELECT dataset_id, number, data FROM dataset_content, split_value(responses)"
    )
    # Dropping the column alone would leave the responses in the table's files, beyond a later erasure.
    op.execute("ALTER TABLE dataset_content ALTER responses TYPE boolean USING true")
    op.drop_column("dataset_content", "responses")


def compact_diagonal_errors() -> None:
    """Rewrite each import of more than one chunk whose errors are a dense diagonal matrix."""
    connection = op.get_bind()
    large_imports = sa.text(
        "SELECT parameters_id FROM calibration_result JOIN blob_chunk ON blob_id = parameters_id "
        "WHERE number = 1 AND provenance #>> '{settings,se_b}' IS NOT NULL"
    )
    read_chunk = sa.text("DELETE FROM blob_chunk WHERE blob_id = :id AND number = :number RETURNING data")
    write_chunk = sa.text("INSERT INTO blob_chunk VALUES (:id, :number, :data)")
    for blob_id in connection.scalars(large_imports).all():
        buffer, number = io.BytesIO(), 0
        while chunk := connection.scalar(read_chunk, {"id": blob_id, "number": number}):
            buffer.write(chunk)
            number += 1
        data = convert_to_sparse(buffer)
        for number, start in enumerate(range(0, len(data), CHUNK_SIZE)):
            connection.execute(
                write_chunk, {"id": blob_id, "number": number, "data": data[start : start + CHUNK_SIZE]}
            )


def convert_to_sparse(buffer: io.BytesIO) -> bytes:
    """Return the same archive of parameters, with its factors in compressed sparse row form."""
    buffer.seek(0)
    with np.load(buffer, allow_pickle=False) as archive:
        metadata, factor = json.loads(archive["meta.json"]), archive["loadings"]
    for source in metadata["sources"]:
        source["layout"] = "sparse"
    rows, columns = factor.nonzero()
    output = io.BytesIO()
    np.savez(
        output,
        loadings=np.empty((len(factor), 0)),
        sparse_values=factor[rows, columns],
        sparse_columns=columns,
        sparse_starts=rows.searchsorted(np.arange(len(factor) + 1)),
    )
    with zipfile.ZipFile(output, "a") as archive:
        archive.writestr("meta.json", json.dumps(metadata))
    return output.getvalue()
