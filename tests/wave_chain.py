"""A simulated chain of waves, in which each wave's anchors are the new items of the wave before."""

import psycopg
from psycopg import sql

from tests.programme import pool, responses

NEW_ITEM_COUNT = 10
PERSON_COUNT = 1000


def create_chain(bank, wave_count):
    """Create the metric `math` on wave 0, and return the items of all waves."""
    items = pool(NEW_ITEM_COUNT * (wave_count + 2))
    bank.found(items[: 2 * NEW_ITEM_COUNT], seed=0, key="wave-0", persons=PERSON_COUNT)
    bank.policy(error_budget=100)
    return items


def add_chained_wave(bank, items, wave, *, fixed=False):
    """Calibrate, link and approve wave number `wave`, and return its link."""
    key, form = f"wave-{wave}", items[NEW_ITEM_COUNT * wave :][: 2 * NEW_ITEM_COUNT]
    bank.calibrate(key, responses(form, wave, persons=PERSON_COUNT), fixed="math" if fixed else None)
    if flagged := bank.link(key)["flagged"]:
        bank.decide(key, flagged, "keep")
    return bank.approve(key, override=True, reason="Simulated.")


def measure_stored_bytes(database_url):
    """Return the size as text of the rows of every table, other than the job queue's."""
    with psycopg.connect(database_url) as connection:
        tables = connection.execute(
            "SELECT tablename FROM pg_tables "
            "WHERE schemaname = 'public' AND tablename NOT LIKE 'procrastinate%'"
        ).fetchall()
        query = sql.SQL("SELECT coalesce(sum(octet_length(t::text)), 0) FROM {} t")
        return sum(connection.execute(query.format(sql.Identifier(name))).fetchone()[0] for (name,) in tables)
