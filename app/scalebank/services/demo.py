"""A simulated programme, built through the same services as real work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Concatenate

import numpy as np

from scalebank import files, irt
from scalebank.contract.banks import NewBank
from scalebank.contract.datasets import NewDataset
from scalebank.contract.items import ItemChange, ItemChanges
from scalebank.contract.metrics import NewMetric
from scalebank.contract.reporting import Cut, NewReportingScale
from scalebank.contract.review import Approval, Decisions, LinkFilter, NewDecision, NewLink
from scalebank.contract.runs import NewCalibration
from scalebank.db.engine import Sessions
from scalebank.services import (
    approvals,
    banks,
    calibrations,
    items,
    links,
    metrics,
    reporting,
    uploads,
)
from scalebank.services.context import Actor, Call

BANK, METRIC = "demo", "math"
_ACTOR = Actor("scalebank:demo", operator=True)
_AREAS = ("number", "algebra", "geometry", "data")
_PERSONS = 2500


@dataclass(frozen=True)
class _Wave:
    key: str
    numbers: Sequence[int]
    mean: float
    sd: float
    drift: Mapping[int, float] = field(default_factory=dict)


_BASE = _Wave("spring-2023", range(1, 37), 0.0, 1.0)
_PILOT = _Wave("pilot-2026", range(101, 117), -0.3, 1.0)
_APPROVED = (
    _Wave("spring-2024", range(21, 57), 0.15, 1.05),
    _Wave("spring-2025", [*range(1, 9), *range(45, 77)], 0.25, 1.1, {47: 0.6}),
)
_WAITING = _Wave("spring-2026", [*range(25, 31), *range(65, 97)], 0.4, 1.15, {27: -0.7, 70: -0.6})


def load(sessions: Sessions, wait: Callable[[int], object]) -> list[str]:
    """Build what is missing of the demo bank, and say what awaits review. `wait` waits for a job's end."""
    demo = _Demo(sessions, wait)
    with sessions.begin() as session:
        banks.create(Call(session, _ACTOR), NewBank(key=BANK, title="Grade 8 mathematics (simulated)"))
    if not demo.use(links.listed, LinkFilter(source=_WAITING.key)).results:
        demo.build()
    link = demo.use(links.get, _WAITING.key)
    state = (
        f"awaits review, with {len(link.flagged)} anchors flagged"
        if link.status == "proposed"
        else f"is {link.status}"
    )
    return [f"The simulated bank '{BANK}' is loaded. Its link '{link.key}' {state}:", f"  {link.equation}"]


def _pool() -> dict[int, irt.Item]:
    rng, pool = np.random.default_rng(2023), {}
    for number in range(1, _PILOT.numbers[-1] + 1):
        name, a, b = f"M{number:03}", rng.uniform(0.9, 2.0), rng.uniform(-1.4, 1.6)
        graded = number % 9 == 6
        pool[number] = (
            irt.Item(name, irt.Model.GRM, a, (b - 0.9, b, b + 0.8))
            if graded
            else irt.Item(name, irt.Model.TWO_PL, a, (b,))
        )
    return pool


@dataclass(frozen=True)
class _Demo:
    sessions: Sessions
    wait: Callable[[int], object]
    pool: Mapping[int, irt.Item] = field(default_factory=_pool)

    def use[**Arguments, Result](
        self,
        service: Callable[Concatenate[Call, str, Arguments], Result],
        *given: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        with self.sessions.begin() as session:
            return service(Call(session, _ACTOR), BANK, *given, **named)

    def build(self) -> None:
        described = [
            ItemChange(
                item=item.item, model=item.model, ncat=item.ncat, content=_AREAS[number % 4], language="en"
            )
            for number, item in self.pool.items()
        ]
        self.use(items.upsert, ItemChanges(items=described))
        self._calibrate(_BASE)
        self.use(metrics.create, NewMetric(key=METRIC, base=_BASE.key))
        cuts = [
            Cut(level="basic", score=430),
            Cut(level="proficient", score=520),
            Cut(level="advanced", score=620),
        ]
        rule = NewReportingScale(
            key="scaled", metric=METRIC, intercept=500, slope=100, floor=200, ceiling=800, cuts=cuts
        )
        self.use(reporting.create, rule)
        for wave in _APPROVED:
            self._link(wave)
            self._approve(wave)
        self._calibrate(_PILOT)
        self._link(_WAITING)

    def _calibrate(self, wave: _Wave) -> None:
        rng = np.random.default_rng([wave.numbers[0], wave.numbers[-1]])
        shifts = {number: wave.drift.get(number, 0.0) for number in wave.numbers}
        given = [
            replace(self.pool[n], b=tuple(b + shift for b in self.pool[n].b)) for n, shift in shifts.items()
        ]
        responses = irt.simulate(given, rng.normal(wave.mean, wave.sd, _PERSONS), rng=rng)
        dataset = NewDataset(key=wave.key, occasion=wave.key[-4:], group="grade 8")
        self.use(uploads.store, dataset, files.write_responses(responses), f"{wave.key}.csv")
        self.wait(self.use(calibrations.submit, NewCalibration(key=wave.key, datasets=[wave.key])).job.id)

    def _link(self, wave: _Wave) -> None:
        self._calibrate(wave)
        self.wait(self.use(links.propose, NewLink(key=wave.key, source=wave.key, target=METRIC)).job.id)

    def _approve(self, wave: _Wave) -> None:
        if flagged := self.use(links.get, wave.key).undecided:
            reason = "Its topic left the curriculum this year."
            decisions = [NewDecision(item=item, decision="exclude", reason=reason) for item in flagged]
            self.use(links.decide, wave.key, Decisions(decisions=decisions))
        self.use(approvals.approve, wave.key, Approval(revision=self.use(links.get, wave.key).revision))
