"""Record who changed an item's status, and proposals to publish withheld items."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("item", sa.Column("status_author", sa.Text(collation="C"), nullable=True))
    op.add_column("item", sa.Column("status_changed_at", sa.DateTime(timezone=True), nullable=True))
    op.create_table(
        "pending_inclusion",
        sa.Column("metric_id", sa.BigInteger(), nullable=False),
        sa.Column("item_id", sa.BigInteger(), nullable=False),
        sa.Column("calibration", sa.Text(collation="C"), nullable=False),
        sa.Column("merge", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.Text(collation="C"), nullable=False),
        sa.Column("author", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["item.id"], name=op.f("pending_inclusion_item_id_fk")),
        sa.ForeignKeyConstraint(["metric_id"], ["metric.id"], name=op.f("pending_inclusion_metric_id_fk")),
        sa.PrimaryKeyConstraint("metric_id", "item_id", name=op.f("pending_inclusion_pk")),
    )
