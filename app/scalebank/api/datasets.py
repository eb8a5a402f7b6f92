from typing import Annotated

from fastapi import File

from scalebank.api.dependencies import Calling, Paged
from scalebank.api.routing import isolate_as_upload, router_for
from scalebank.api.uploads import WithFile
from scalebank.contract.base import Page, example
from scalebank.contract.datasets import (
    Dataset,
    DatasetOptions,
    DatasetPreview,
    ErasedDataset,
    Erasure,
    NewDataset,
)
from scalebank.contract.runs import Accepted, NewWave
from scalebank.services import datasets, erasure, uploads, waves

router = router_for("datasets", "/v1/banks/{bank}")

_FILE = "person,M001,M002,M003\n1,1,0,1\n2,0,,1\n"


class DatasetUpload(NewDataset, WithFile):
    model_config = example(key="spring-2026", file=_FILE, occasion="2026-04", group="grade 8")


class PreviewUpload(DatasetOptions, WithFile):
    model_config = example(file=_FILE, missing=["9"])


class WaveUpload(NewWave, WithFile):
    model_config = example(key="spring-2026", file=_FILE, metric="math", model="2pl")


@router.post("/datasets", status_code=201)
def upload_dataset(call: Calling, bank: str, upload: Annotated[DatasetUpload, File()]) -> Dataset:
    """Store responses, and register the items and the form that are new."""
    return uploads.store(call, bank, *upload.split(NewDataset))


@router.post("/datasets/preview")
def preview_dataset(call: Calling, bank: str, upload: Annotated[PreviewUpload, File()]) -> DatasetPreview:
    """A dry run: how the file would be read, and every problem by row and column. It stores nothing."""
    return uploads.preview(call, bank, *upload.split(DatasetOptions))


@router.get("/datasets")
def list_datasets(call: Calling, bank: str, paging: Paged) -> Page[Dataset]:
    return datasets.listed(call, bank, paging)


@router.get("/datasets/{key}")
def get_dataset(call: Calling, bank: str, key: str) -> Dataset:
    return datasets.get(call, bank, key)


@router.post("/datasets/{key}/erase")
@isolate_as_upload
def erase_dataset(call: Calling, bank: str, key: str, request: Erasure) -> ErasedDataset:
    """Remove persons' responses for good. Calibrations, releases and the audit chain stay whole."""
    return erasure.erase_dataset(call, bank, key, request)


@router.post("/waves", status_code=202)
def submit_wave(call: Calling, bank: str, upload: Annotated[WaveUpload, File()]) -> Accepted:
    """Upload, calibrate and link in one request. The bank's policy may then approve the link."""
    return waves.submit(call, bank, *upload.split(NewWave))
