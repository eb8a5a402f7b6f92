"""Items, forms and the anchor registry."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from scalebank.client.address import Resource, build, read
from scalebank.client.transfer import Source
from scalebank.contract import anchors, items
from scalebank.contract.base import Page
from scalebank.contract.files import FileOptions


class Items(Resource):
    def upsert(
        self, changes: Iterable[items.ItemChange | Mapping[str, object]], *, defer_publication: bool = False
    ) -> items.ItemsChanged:
        """Add or change items, all or none. A field that is left out stays as it is.

        Marking a released item as compromised publishes a release, unless `defer_publication` is set.
        """
        request = build(items.ItemChanges, items=changes, defer_publication=defer_publication)
        return self._at.post(items.ItemsChanged, request, once=True)

    def upload(
        self, file: Source, options: FileOptions | None = None, **fields: object
    ) -> items.ItemsChanged:
        """The same, from a table with a row for each item."""
        form = build(FileOptions, options, **fields)
        return self._at("import").upload(items.ItemsChanged, form, file=file, once=True)

    def list(self, wanted: items.ItemFilter | None = None, **fields: object) -> Iterator[items.BankItem]:
        return self._at.pages(Page[items.BankItem], build(items.ItemFilter, wanted, **fields))

    def get(self, item: str) -> items.BankItem:
        return self._at.item(item).get(items.BankItem)


class Forms(Resource):
    def create(self, key: str, names: Sequence[str]) -> items.Form:
        return self._at.post(items.Form, build(items.NewForm, key=key, items=names))

    def replace(self, key: str, names: Sequence[str]) -> items.Form:
        """Possible until a dataset uses the form."""
        return read(items.Form, self._at(key).send("PUT", build(items.FormItems, items=names)))

    def list(self) -> Iterator[items.FormSummary]:
        return self._at.pages(Page[items.FormSummary])

    def get(self, key: str) -> items.Form:
        return self._at(key).get(items.Form)


class Anchors(Resource):
    def get(self, item: str) -> anchors.Anchor:
        """The item's links, drift, DIF, decisions, exposure and values."""
        return self._at("anchors").item(item).get(anchors.Anchor)

    def suggest(
        self, request: anchors.SuggestionRequest | None = None, **fields: object
    ) -> anchors.Suggestion:
        """Anchors for the next form."""
        wanted = build(anchors.SuggestionRequest, request, **fields)
        return self._at("anchor-suggestion").get(anchors.Suggestion, wanted)

    def set_eligible(self, names: Sequence[str], eligible: bool, *, reason: str) -> items.ItemsChanged:
        """Bar items from being anchors in new links, or lift the bar."""
        request = build(anchors.Eligibility, items=names, eligible=eligible, reason=reason)
        return self._at("eligibility").post(items.ItemsChanged, request, once=True)

    def report_exposure(self, key: str, persons: Mapping[str, int]) -> items.ExposureRecorded:
        """How many persons saw each item, apart from those in datasets and earlier reports."""
        report = build(items.ExposureReport, key=key, persons=persons)
        return self._at("exposure").post(items.ExposureRecorded, report)
