"""Datasets, and the calibrations that are made from them or imported."""

from collections.abc import Iterator

from scalebank.client.address import Resource, build
from scalebank.client.jobs import Pending
from scalebank.client.transfer import File, Source
from scalebank.contract import datasets, runs
from scalebank.contract.base import Page
from scalebank.contract.calibration import CalibrationOptions
from scalebank.contract.files import ParameterOptions, ResponseOptions


class Datasets(Resource):
    def upload(
        self, file: Source, request: ResponseOptions | None = None, **fields: object
    ) -> datasets.Dataset:
        """Store responses, as a `NewDataset`, and register the items and the form that are new."""
        return self._at.upload(datasets.Dataset, build(datasets.NewDataset, request, **fields), file=file)

    def preview(
        self, file: Source, options: ResponseOptions | None = None, **fields: object
    ) -> datasets.DatasetPreview:
        """A dry run, with `DatasetOptions`: every problem by row and column. It stores nothing."""
        form = build(datasets.DatasetOptions, options, **fields)
        return self._at("preview").upload(datasets.DatasetPreview, form, file=file)

    def list(self) -> Iterator[datasets.Dataset]:
        return self._at.pages(Page[datasets.Dataset])

    def get(self, key: str) -> datasets.Dataset:
        return self._at(key).get(datasets.Dataset)

    def erase(
        self, key: str, request: datasets.Erasure | None = None, **fields: object
    ) -> datasets.ErasedDataset:
        """Remove some persons' responses for good, or by default everyone's."""
        erasure = build(datasets.Erasure, request, **fields)
        return self._at(key, "erase").post(datasets.ErasedDataset, erasure, once=True)


class Persons(Resource):
    def search(
        self, request: datasets.PersonSearch | None = None, **fields: object
    ) -> datasets.PersonMatches:
        """Return the datasets that hold the identifiers in `persons`. It stores nothing."""
        return self._at("search").post(
            datasets.PersonMatches, build(datasets.PersonSearch, request, **fields)
        )

    def erase(
        self, request: datasets.PersonErasure | None = None, **fields: object
    ) -> datasets.PersonMatches:
        """Erase `persons` from `datasets` or from `all_datasets`, and return the datasets that held them."""
        erasure = build(datasets.PersonErasure, request, **fields)
        return self._at("erase").post(datasets.PersonMatches, erasure, once=True)


class Calibrations(Resource):
    def start(
        self, request: CalibrationOptions | None = None, **fields: object
    ) -> Pending[runs.CalibrationRecord]:
        """Calibrate datasets, as a `NewCalibration`."""
        accepted = self._at("calibrations").post(runs.Accepted, build(runs.NewCalibration, request, **fields))
        return Pending(accepted.job, self._at, lambda: self.get(accepted.key))

    def upload(
        self,
        file: Source,
        request: ParameterOptions | None = None,
        *,
        covariance: Source | None = None,
        **fields: object,
    ) -> runs.CalibrationRecord:
        """Import another program's parameters, as an `ImportedCalibration`."""
        form, at = build(runs.ImportedCalibration, request, **fields), self._at("calibrations", "import")
        return at.upload(runs.CalibrationRecord, form, file=file, covariance=covariance)

    def create_scale(self, key: str) -> runs.CalibrationRecord:
        """A past scale without parameters, from which a link can be imported."""
        return self._at("scales").post(runs.CalibrationRecord, build(runs.NewScale, key=key))

    def list(self) -> Iterator[runs.CalibrationSummary]:
        return self._at("calibrations").pages(Page[runs.CalibrationSummary])

    def get(self, key: str) -> runs.CalibrationRecord:
        return self._at("calibrations", key).get(runs.CalibrationRecord)

    def export(self, key: str, format: str = "json") -> File:
        """On its own scale. JSON includes the covariance."""
        return self._at("calibrations", key, "export").download(format=format)
