"""Uploading responses, and the datasets that come of it."""

from fastapi import Response

from scalebank.api.dependencies import Calling
from scalebank.api.routing import isolate_as_upload
from scalebank.console.routing import admin, analyst
from scalebank.console.view import Uploading, Viewing, everything, keys_of
from scalebank.contract.datasets import DatasetOptions, Erasure, NewDataset
from scalebank.contract.files import ResponseOptions
from scalebank.contract.runs import NewWave
from scalebank.errors import listing
from scalebank.services import datasets, erasure, links, metrics, uploads, waves


@analyst.get("/upload")
def upload_page(call: Calling, view: Viewing, bank: str) -> Response:
    known = keys_of(metrics.listed, call, bank)
    return view.page("upload.html", metrics=known, NewWave=NewWave, ResponseOptions=ResponseOptions)


@analyst.post("/upload/preview")
def preview_upload(call: Calling, view: Uploading, bank: str) -> Response:
    options = view.read(DatasetOptions, form=view.text("form") or view.text("key") or None)
    return view.fragment(
        "preview.html", "Preview", preview=uploads.preview(call, bank, options, *view.file())
    )


@analyst.post("/upload")
def store_upload(call: Calling, view: Uploading, bank: str) -> Response:
    if view.text("metric"):
        request = view.read(NewWave)
        links.require_new_or_proposed(call, bank, request.key)
        accepted = waves.submit(call, bank, request, *view.file())
        return view.done(f"{view.at}/jobs/{accepted.job.id}")
    dataset = uploads.store(call, bank, view.read(NewDataset), *view.file())
    return view.done(f"{view.at}/datasets/{dataset.key}", "The responses are stored. Calibrate them next.")


@analyst.get("/datasets")
def datasets_page(call: Calling, view: Viewing, bank: str) -> Response:
    return view.page("datasets.html", datasets=view.rows(everything(datasets.listed, call, bank)[::-1]))


@analyst.get("/datasets/{key}")
def dataset_page(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    return view.page("dataset.html", dataset=datasets.get(call, bank, key), Erasure=Erasure)


@admin.post("/datasets/{key}/erase")
@isolate_as_upload
def erase_responses(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    """Erasing everyone must be asked for: an empty list of persons is refused, and is not taken for it."""
    persons = None if view.text("everyone") == "true" else view.lines("persons")
    dataset = erasure.erase_dataset(call, bank, key, view.read(Erasure, persons=persons))
    notice = "The responses are erased."
    if other_keys := [match.dataset for match in dataset.other_datasets]:
        notice += f" The same identifiers are still in {listing(other_keys)}."
    return view.done(f"{view.at}/datasets/{key}", notice)
