"""Amendments: releases that change items' statuses, or add withheld items."""

from collections.abc import Sequence

from scalebank.client.address import Resource, build
from scalebank.contract import amendments
from scalebank.contract.metrics import ReleaseSummary


class Amendments(Resource):
    def get(self, metric: str, items: Sequence[str] = ()) -> amendments.Amendment:
        """Return the pending changes of `items`, or of all items, and how far they would move scores."""
        selection = build(amendments.AmendmentSelection, items=items)
        return self._at(metric, "amendment").get(amendments.Amendment, selection)

    def approve(
        self, metric: str, items: Sequence[str] = (), *, fingerprint: str, reason: str
    ) -> ReleaseSummary:
        """Publish the amendment that `get` returned for the same `items`."""
        request = build(amendments.AmendmentApproval, items=items, fingerprint=fingerprint, reason=reason)
        return self._at(metric, "amendment", "approve").post(ReleaseSummary, request, once=True)

    def list_withheld_items(self, metric: str) -> list[amendments.WithheldItem]:
        return self._at(metric, "withheld-items").get(amendments.WithheldItems).results

    def include_items(
        self, metric: str, request: amendments.InclusionRequest | None = None, **fields: object
    ) -> amendments.Amendment:
        """Add withheld items to the metric's amendment or, with `cancel=True`, take them out of it."""
        request = build(amendments.InclusionRequest, request, **fields)
        return self._at(metric, "inclusions").post(amendments.Amendment, request, once=True)
