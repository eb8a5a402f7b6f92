"""One bank: its groups of records, and the operations that span them."""

from collections.abc import Iterator

from scalebank import limits
from scalebank.client.access import Members, Webhooks
from scalebank.client.address import Address, build, read
from scalebank.client.amendments import Amendments
from scalebank.client.audit import Audit
from scalebank.client.calibrations import Calibrations, Datasets, Persons
from scalebank.client.items import Anchors, Forms, Items
from scalebank.client.jobs import Pending
from scalebank.client.links import Links, Networks
from scalebank.client.metrics import Metrics, Releases, ReportingScales
from scalebank.client.transfer import File, Source
from scalebank.contract import analyses, banks, conversions, runs, scoring
from scalebank.contract.audit import Changes
from scalebank.contract.base import Page
from scalebank.contract.curves import Curves
from scalebank.contract.files import ResponseOptions
from scalebank.contract.graph import Graph
from scalebank.contract.jobs import Job
from scalebank.contract.review import LinkRecord


class Bank:
    def __init__(self, at: Address, key: str) -> None:
        self._at = at
        self.key = key
        self.items = Items(at("items"))
        self.forms = Forms(at("forms"))
        self.datasets = Datasets(at("datasets"))
        self.persons = Persons(at("persons"))
        self.calibrations = Calibrations(at)
        self.links = Links(at("links"))
        self.networks = Networks(at("networks"))
        self.anchors = Anchors(at)
        self.metrics = Metrics(at("metrics"))
        self.releases = Releases(at("metrics"))
        self.amendments = Amendments(at("metrics"))
        self.reporting_scales = ReportingScales(at("reporting-scales"))
        self.audit = Audit(at)
        self.members = Members(at("members"))
        self.webhooks = Webhooks(at("webhooks"))

    def __repr__(self) -> str:
        return f"<Bank {self.key!r} at {self._at.connection.url}>"

    def get(self) -> banks.Bank:
        """Its title and policy, and the head of its audit chain."""
        return self._at.get(banks.Bank)

    def change_policy(self, policy: banks.Policy | None = None, **fields: object) -> banks.Policy:
        """Settings that are left out stay as they are."""
        return read(banks.Policy, self._at("policy").send("PATCH", build(banks.Policy, policy, **fields)))

    def wave(
        self, file: Source, request: ResponseOptions | None = None, **fields: object
    ) -> Pending[LinkRecord]:
        """Upload, calibrate and link a `NewWave`. The bank's policy may then approve the link."""
        accepted = self._at("waves").upload(runs.Accepted, build(runs.NewWave, request, **fields), file=file)
        return Pending(accepted.job, self._at, lambda: self.links.get(accepted.key))

    def score(self, request: scoring.Pins | None = None, **fields: object) -> scoring.ReleaseScores:
        """A `ScoreRequest`, for one person or many."""
        return self._at("scores").post(scoring.ReleaseScores, build(scoring.ScoreRequest, request, **fields))

    def score_file(
        self, file: Source, request: scoring.FileScoring | None = None, **fields: object
    ) -> scoring.ReleaseScores:
        """The responses of a file or a frame, which are not stored."""
        form = build(scoring.FileScoring, request, **fields)
        return self._at("scores", "file").upload(scoring.ReleaseScores, form, file=file)

    def score_table(
        self, form: str, pins: scoring.Pins | None = None, **fields: object
    ) -> scoring.ScoreTable:
        """Theta, and the reported score, for each summed score on the form."""
        wanted = build(scoring.ScoreTableRequest, pins, **fields)
        return self._at("forms", form, "score-table").get(scoring.ScoreTable, wanted)

    def equate(
        self, request: analyses.EquatingRequest | None = None, **fields: object
    ) -> analyses.FormEquating:
        wanted = build(analyses.EquatingRequest, request, **fields)
        return self._at("equating").get(analyses.FormEquating, wanted)

    def transformation(
        self, between: conversions.Between | None = None, **fields: object
    ) -> conversions.RoutedTransformation:
        """Along the routes of record. With no approved route it is `NotFound`, never the identity."""
        wanted = build(conversions.Between, between, **fields)
        return self._at("transformation").get(conversions.RoutedTransformation, wanted)

    def convert(self, request: conversions.Between | None = None, **fields: object) -> conversions.Conversion:
        """A `ConversionRequest`: thetas, reported scores or item parameters."""
        wanted = build(conversions.ConversionRequest, request, **fields)
        return self._at("conversions").post(conversions.Conversion, wanted)

    def curves(self, request: analyses.OnScale | None = None, **fields: object) -> Curves:
        """A `CurvesRequest`."""
        return self._at("curves").post(Curves, build(analyses.CurvesRequest, request, **fields))

    def simulate(self, request: analyses.OnScale | None = None, **fields: object) -> File:
        """A `SimulationRequest`. The responses come as CSV, and are not stored."""
        wanted = build(analyses.SimulationRequest, request, **fields)
        return File.of(self._at("simulations").send("POST", wanted))

    def graph(self) -> Graph:
        return self._at("graph").get(Graph)

    def jobs(self, status: str | None = None) -> Iterator[Job]:
        """Newest first."""
        return self._at("jobs").pages(Page[Job], status=status)

    def changes(self, cursor: str | None = None, *, limit: int = limits.PAGE_SIZE) -> Iterator[Changes]:
        """The change feed from `cursor` until now, in batches. Keep a batch's `cursor` once it is handled."""
        while True:
            batch = self._at("changes").get(Changes, cursor=cursor, limit=limit)
            yield batch
            if (cursor := batch.next) is None:
                return
