"""Add secret rotation, disabling and throttling to webhooks, and give deliveries their own queue."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("webhook", sa.Column("previous_secret", sa.Text(collation="C"), nullable=True))
    op.add_column(
        "webhook", sa.Column("previous_secret_expires_at", sa.DateTime(timezone=True), nullable=True)
    )
    op.add_column("webhook", sa.Column("disabled_reason", sa.Text(collation="C"), nullable=True))
    op.add_column("webhook", sa.Column("throttled_until", sa.DateTime(timezone=True), nullable=True))
    op.execute("UPDATE job SET queue = 'webhook' WHERE kind = 'webhook' AND finished_at IS NULL")
    op.execute(
        "UPDATE procrastinate_jobs SET queue_name = 'webhook' "
        "WHERE id IN (SELECT ticket FROM job WHERE queue = 'webhook')"
    )
