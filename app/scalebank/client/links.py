"""Links, from proposal to approval or withdrawal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import httpx

from scalebank.client.address import Resource, build, read
from scalebank.client.jobs import Pending, Progress
from scalebank.client.transfer import File
from scalebank.contract import review
from scalebank.contract.analyses import BootstrapRun, NetworkRecord, NewBootstrap, NewNetwork
from scalebank.contract.base import Page
from scalebank.contract.bootstrap import Bootstrap, BootstrapOptions
from scalebank.contract.link import Link, LinkOptions
from scalebank.contract.review import LinkRecord
from scalebank.contract.runs import Accepted
from scalebank.errors import Conflict


class Links(Resource):
    def propose(self, request: LinkOptions | None = None, **fields: object) -> Pending[LinkRecord]:
        """Estimate a `NewLink`."""
        return self._pending(self._at.post(Accepted, build(review.NewLink, request, **fields)))

    def state(self, request: review.StatedLink | None = None, **fields: object) -> LinkRecord:
        """Import a link that was made elsewhere. It is proposed, and approved like any other."""
        return self._at("import").post(LinkRecord, build(review.StatedLink, request, **fields))

    def list(self, wanted: review.LinkFilter | None = None, **fields: object) -> Iterator[review.LinkSummary]:
        """Newest first."""
        return self._at.pages(Page[review.LinkSummary], build(review.LinkFilter, wanted, **fields))

    def get(self, key: str) -> LinkRecord:
        return self._at(key).get(LinkRecord)

    def report(self, key: str) -> File:
        """The evidence as one page of HTML."""
        return self._at(key, "report").download()

    def trial(self, key: str, *, exclude: Sequence[str]) -> Link:
        """The link as it would be without these anchors, and with all others. It stores nothing."""
        return self._at(key, "trial").post(Link, build(review.Trial, exclude=exclude))

    def decide(
        self,
        key: str,
        decisions: Iterable[review.NewDecision | Mapping[str, str]],
        *,
        timeout: float | None = None,
        progress: Progress | None = None,
    ) -> LinkRecord:
        """The link at its new revision. Where that needs a job, this waits for it."""
        answer = self._at(key, "decisions").send(
            "POST", build(review.Decisions, decisions=decisions), once=True
        )
        return self._settled(answer, timeout, progress)

    def refresh(
        self, key: str, *, timeout: float | None = None, progress: Progress | None = None
    ) -> LinkRecord:
        """Estimate the link again against the bank as it is now, and keep its decisions."""
        return self._settled(self._at(key, "refresh").send("POST", once=True), timeout, progress)

    def approve(
        self, key: str, *, revision: int, reason: str | None = None, override: bool = False
    ) -> LinkRecord:
        """`revision` is the one that was reviewed. The other arguments are the fields of `Approval`."""
        approval = build(review.Approval, revision=revision, reason=reason, override=override)
        return self._at(key, "approve").post(LinkRecord, approval)

    def reject(self, key: str, *, revision: int, reason: str | None = None) -> LinkRecord:
        return self._at(key, "reject").post(
            LinkRecord, build(review.Verdict, revision=revision, reason=reason)
        )

    def dependants(self, key: str) -> review.WithdrawalPreview:
        """What withdrawing the link would undo."""
        return self._at(key, "dependants").get(review.WithdrawalPreview)

    def withdraw(
        self, key: str, *, revision: int, dependants: Sequence[str] = (), reason: str | None = None
    ) -> LinkRecord:
        """`dependants` must name exactly the links that will return to proposed."""
        withdrawal = build(review.Withdrawal, revision=revision, dependants=dependants, reason=reason)
        return self._at(key, "withdraw").post(LinkRecord, withdrawal)

    def bootstrap(
        self, key: str, options: BootstrapOptions | None = None, **fields: object
    ) -> Pending[Bootstrap]:
        """Resample the persons behind the link's present revision."""
        started = self._at(key, "bootstraps").post(BootstrapRun, build(NewBootstrap, options, **fields))
        return Pending(started.job, self._at, lambda: self._result_of(started))

    def bootstraps(self, key: str) -> Iterator[BootstrapRun]:
        """Those of the link's present revision, newest first."""
        return self._at(key, "bootstraps").pages(Page[BootstrapRun])

    def _result_of(self, started: BootstrapRun) -> Bootstrap:
        for run in self.bootstraps(started.link):
            if run.job.id == started.job.id and run.result:
                return run.result
        raise Conflict(
            "stale_revision", f"Link '{started.link}' was revised while it was resampled. Bootstrap it again."
        )

    def _pending(self, accepted: Accepted) -> Pending[LinkRecord]:
        return Pending(accepted.job, self._at, lambda: self.get(accepted.key))

    def _settled(
        self, answer: httpx.Response, timeout: float | None, progress: Progress | None
    ) -> LinkRecord:
        if answer.status_code != httpx.codes.ACCEPTED:
            return read(LinkRecord, answer)
        return self._pending(read(Accepted, answer)).wait(timeout=timeout, progress=progress)


class Networks(Resource):
    def start(self, request: LinkOptions | None = None, **fields: object) -> Pending[NetworkRecord]:
        """A `NewNetwork`: chains, averages, loops and simultaneous links of many calibrations."""
        accepted = self._at.post(Accepted, build(NewNetwork, request, **fields))
        return Pending(accepted.job, self._at, lambda: self.get(accepted.key))

    def get(self, key: str) -> NetworkRecord:
        return self._at(key).get(NetworkRecord)
