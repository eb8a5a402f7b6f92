"""The tables. Importing this package registers all of them."""

from scalebank.db.tables import (
    access,
    banks,
    blobs,
    bootstraps,
    calibrations,
    datasets,
    findings,
    items,
    jobs,
    links,
    metrics,
    networks,
    webhooks,
)

__all__ = [
    "access",
    "banks",
    "blobs",
    "bootstraps",
    "calibrations",
    "datasets",
    "findings",
    "items",
    "jobs",
    "links",
    "metrics",
    "networks",
    "webhooks",
]
