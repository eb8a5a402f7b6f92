"""Metrics, their releases, and reporting scales."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import httpx

from scalebank.client.address import Address, Resource, build, read
from scalebank.client.transfer import File
from scalebank.contract import metrics, reporting
from scalebank.contract.base import Page
from scalebank.contract.score_impact import ScoreImpact


class Metrics(Resource):
    def create(self, request: metrics.NewMetric | None = None, **fields: object) -> metrics.Metric:
        """Make version 1 and release 1 from a calibration."""
        return self._at.post(metrics.Metric, build(metrics.NewMetric, request, **fields))

    def list(self) -> Iterator[metrics.Metric]:
        return self._at.pages(Page[metrics.Metric])

    def get(self, key: str) -> metrics.Metric:
        return self._at(key).get(metrics.Metric)

    def draft(self, key: str, request: metrics.NewVersion | None = None, **fields: object) -> metrics.Metric:
        """A renorming, as a draft. Conversions to it can be tried before it is activated."""
        return self._at(key, "versions").post(metrics.Metric, build(metrics.NewVersion, request, **fields))

    def preview_activation(self, key: str, version: int) -> ScoreImpact:
        """Return how far activating this draft would move scores."""
        return self._at(key, "versions", version, "preview").get(ScoreImpact)

    def activate(self, key: str, version: int) -> metrics.Metric:
        """Publish every item on the new version."""
        return self._at(key, "versions", version, "activate").post(metrics.Metric)

    def retire(self, key: str, version: int, *, reason: str) -> metrics.Metric:
        request = build(metrics.Reasoned, reason=reason)
        return self._at(key, "versions", version, "retire").post(metrics.Metric, request)


@dataclass(frozen=True, repr=False)
class Releases(Resource):
    """A `release` of None is the latest."""

    _last: dict[str, tuple[str, metrics.Release]] = field(default_factory=dict, compare=False)

    def list(self, metric: str) -> Iterator[metrics.ReleaseSummary]:
        """Newest first."""
        return self._at(metric, "releases").pages(Page[metrics.ReleaseSummary])

    def get(self, metric: str, release: int | None = None) -> metrics.Release:
        """The one fetched last is kept with its ETag, so asking whether there is a new one is cheap."""
        tag, known = self._last.get(metric, ("", None))
        answer = self._of(metric, release).send("GET", headers={"If-None-Match": tag} if tag else None)
        if known and answer.status_code == httpx.codes.NOT_MODIFIED:
            return known
        fetched = read(metrics.Release, answer)
        self._last[metric] = answer.headers.get("etag", ""), fetched
        return fetched

    def export(self, metric: str, release: int | None = None, *, format: str = "csv") -> File:
        """For another engine, with response patterns and their scores by which to check the import."""
        return self._of(metric, release)("export").download(format=format)

    def difference(self, metric: str, release: int | None = None, *, since: int) -> metrics.Difference:
        return self._of(metric, release)("difference").get(metrics.Difference, since=since)

    def _of(self, metric: str, release: int | None) -> Address:
        return self._at(metric, "releases", "latest" if release is None else release)


class ReportingScales(Resource):
    def create(self, request: reporting.Rule | None = None, **fields: object) -> reporting.ReportingScale:
        """A `NewReportingScale`. To change a scale, send it whole under its next version."""
        return self._at.post(reporting.ReportingScale, build(reporting.NewReportingScale, request, **fields))

    def preview(self, request: reporting.Rule | None = None, **fields: object) -> ScoreImpact:
        """Return how far `create` with the same arguments would move scores. Nothing is stored."""
        return self._at("preview").post(ScoreImpact, build(reporting.NewReportingScale, request, **fields))

    def list(self) -> Iterator[reporting.ReportingScale]:
        """Every version of each."""
        return self._at.pages(Page[reporting.ReportingScale])

    def get(self, name: str) -> reporting.ReportingScale:
        """`T@2` is that version, and `T` the latest."""
        return self._at(name).get(reporting.ReportingScale)
