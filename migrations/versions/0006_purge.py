"""Purges of erased responses, and no data of persons in statistics or job errors."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

REDACT_JOB_ERRORS = r"""
UPDATE job SET error = jsonb_set(error, '{detail}', to_jsonb(regexp_replace(
    regexp_replace(error ->> 'detail', '^Person ''.*'' (has -?\d+ on item '')', 'A person \1'),
    '( in row \d+) \(person ''.*''\), ', '\1, '
)))
WHERE error ->> 'code' IN ('unknown_category', 'undeclared_code')
"""


def upgrade() -> None:
    op.create_table(
        "purge",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("dataset_id", sa.BigInteger(), nullable=True),
        sa.Column("status", sa.Text(collation="C"), server_default="pending", nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["dataset.id"], name=op.f("purge_dataset_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("purge_pk")),
    )
    op.create_index(op.f("purge_dataset_id_ix"), "purge", ["dataset_id"])
    op.create_index(op.f("purge_status_ix"), "purge", ["status"])
    op.add_column(
        "dataset_content",
        sa.Column("persons_are_row_numbers", sa.Boolean(), server_default="false", nullable=False),
    )

    op.execute(REDACT_JOB_ERRORS)
    # Setting a column's type, even to the same one, deletes its row in pg_statistic.
    op.execute("ALTER TABLE job ALTER error TYPE jsonb")
    op.execute("ALTER TABLE dataset_chunk ALTER data TYPE bytea")
    # ANALYZE would copy each archive of up to 1 KiB to pg_statistic.
    op.execute("ALTER TABLE dataset_chunk ALTER data SET STATISTICS 0")

    op.execute("INSERT INTO purge (dataset_id) SELECT NULL WHERE EXISTS (SELECT FROM dataset)")
    op.execute(
        "INSERT INTO purge (dataset_id) SELECT id FROM dataset LEFT JOIN dataset_content ON dataset_id = id "
        "WHERE dataset_content.n_persons IS DISTINCT FROM dataset.n_persons"
    )
