from typing import Annotated

from fastapi import File, Query

from scalebank.api.dependencies import Acting, Calling, Shared
from scalebank.api.routing import router_for
from scalebank.api.uploads import WithFile
from scalebank.contract import scoring as contract
from scalebank.contract.base import example
from scalebank.contract.conversions import Between, Conversion, ConversionRequest, RoutedTransformation
from scalebank.services import conversions, scores

router = router_for("scores and conversions", "/v1/banks/{bank}")

_FEW_PERSONS = 20  # such requests are quick, and wait behind no other kind


class ScoresUpload(contract.FileScoring, WithFile):
    model_config = example(metric="math", file="person,M001,M002\n1,1,0\n")


@router.post("/scores")
async def score(
    shared: Shared, actor: Acting, bank: str, request: contract.ScoreRequest
) -> contract.ReleaseScores:
    """One person or many. The answer names the release and the reporting scale's version that it used."""
    threads = shared.scoring_threads if len(request.persons) <= _FEW_PERSONS else shared.threads
    return await shared.transact(actor, lambda call: scores.score(call, bank, request), threads)


@router.get("/transformation")
def get_transformation(
    call: Calling, bank: str, between: Annotated[Between, Query()]
) -> RoutedTransformation:
    """Along the routes of record. With no approved route it is 404, never the identity."""
    return conversions.transformation(call, bank, between)


@router.post("/conversions")
def convert(call: Calling, bank: str, request: ConversionRequest) -> Conversion:
    """Thetas, reported scores or item parameters, between any two connected scales."""
    return conversions.convert(call, bank, request)


@router.post("/scores/file")
def score_file(call: Calling, bank: str, upload: Annotated[ScoresUpload, File()]) -> contract.ReleaseScores:
    """The same from a response file, read as an upload is, and not stored."""
    return scores.score_file(call, bank, *upload.split(contract.FileScoring))


@router.get("/forms/{key}/score-table")
def get_score_table(
    call: Calling, bank: str, key: str, wanted: Annotated[contract.ScoreTableRequest, Query()]
) -> contract.ScoreTable:
    """Theta, and the reported score, for each raw score on the form."""
    return scores.table(call, bank, key, wanted)
