"""Revoke a token in one bank, and record who issued each sign-in link."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "issued_sign_in_link",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("person_id", sa.BigInteger(), nullable=False),
        sa.Column("issued_by", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["person_id"], ["person.id"], name=op.f("issued_sign_in_link_person_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("issued_sign_in_link_pk")),
        info={"append_only": True},
    )
    op.create_index(
        op.f("issued_sign_in_link_person_id_ix"), "issued_sign_in_link", ["person_id"], unique=False
    )
    op.add_column("token_grant", sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True))
    op.execute("SELECT make_append_only('issued_sign_in_link')")
