"""Forms, with their score tables and equating tables."""

from fastapi import Response

from scalebank.api.dependencies import Calling
from scalebank.console.routing import analyst, reader
from scalebank.console.view import Viewing, everything, keys_of
from scalebank.contract.analyses import EquatingRequest
from scalebank.contract.items import NewForm
from scalebank.contract.scoring import ScoreTableRequest
from scalebank.services import analyses, forms, metrics, reporting, scores


@reader.get("/forms")
def forms_page(call: Calling, view: Viewing, bank: str) -> Response:
    return view.page("form_list.html", forms=forms.listed(call, bank, view.paging), NewForm=NewForm)


@analyst.post("/forms")
def add_form(call: Calling, view: Viewing, bank: str) -> Response:
    form = forms.create(call, bank, view.read(NewForm))
    return view.done(f"{view.at}/forms/{form.key}", f"The form {form.key} is created.")


@reader.get("/forms/{key}")
def form_page(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    return view.page(
        "form.html",
        form=forms.get(call, bank, key),
        metrics=keys_of(metrics.listed, call, bank),
        scales=sorted({scale.key for scale in everything(reporting.listed, call, bank)}),
        others=[form.key for form in everything(forms.listed, call, bank) if form.key != key],
    )


@reader.get("/forms/{key}/score-table")
def score_table(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    return view.fragment(
        "score_table.html", "Score table", table=scores.table(call, bank, key, view.read(ScoreTableRequest))
    )


@reader.get("/forms/{key}/equating")
def equating_table(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    equating = analyses.equate(call, bank, view.read(EquatingRequest, from_form=key))
    return view.fragment("equating.html", "Equating table", equating=equating)
