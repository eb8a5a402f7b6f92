from dataclasses import replace

import numpy as np
import pytest

from scalebank import irt
from scalebank.irt.bank import combine
from scalebank.irt.linking import estimator, jackknife
from tests import reference
from tests.irt.linking.cases import constants, form, items, seen

TRUTH = items(["2pl"] * 12)
OLD = seen(TRUTH, "old", sd=0.05)


def new(drift=None, sd=0.05, truth=TRUTH):
    return seen(truth, "new", 1.2, 0.4, sd=sd, drift=drift)


def codes(link):
    return {advice.code for advice in link.advice}


def test_flags_advise_and_never_change_with_decisions():
    source = new({"I02": 0.7, "I05": 0.7})
    link = irt.link(source=source, target=OLD)
    assert link.flagged == ("I02", "I05")
    assert len(link.used) == 12
    assert link.without_flagged.B == pytest.approx(0.4, abs=0.05)
    assert "review_flags" in codes(link)
    decided = irt.link(source=source, target=OLD, exclude=link.flagged, method="haebara")
    assert (decided.flagged, decided.transformation) == (link.flagged, link.without_flagged)
    assert decided.all_anchors == link.transformation
    assert [anchor.test for anchor in decided.anchors] == [anchor.test for anchor in link.anchors]
    assert irt.link(source=source, target=OLD, exclude=["I00"], method="mean_mean").flagged == link.flagged


def test_the_reference_cases_are_flagged_as_they_were_made():
    drifted = {"source": form("link_2pl_drift", "NEW"), "target": form("link_2pl_drift", "REF")}
    assert irt.link(**drifted).flagged == ("I03", "I08")
    assert irt.link(source=form("link_rasch", "NEW"), target=form("link_rasch", "REF")).flagged.count("I05")


def test_real_anchors_that_are_stable_raise_nothing():
    source = irt.calibrate(reference.responses("cal_promis_cesd_free"), model="grm")
    bank = irt.Parameters.of(
        map(reference.item, reference.rows("cal_promis_cesd_fixed", "fixed_items.csv")),
        scale="bank",
        exact=True,
    )
    link = irt.link(source=source, target=bank)
    assert constants(link.transformation) == pytest.approx((0.978, -0.067), abs=0.003)
    assert (link.flagged, link.methods_disagree) == ((), False)


def test_a_large_minority_that_drifts_one_way_is_found():
    drifted = ("I00", "I03", "I04", "I07", "I09")
    assert irt.link(source=new(dict.fromkeys(drifted, 0.6)), target=OLD).flagged == drifted


def test_a_flag_needs_both_significance_and_size():
    precise = irt.link(source=new({"I02": 0.1}, sd=0.005), target=seen(TRUTH, "old"))
    assert (precise.anchors[2].test.p < 1e-6, precise.flagged) == (True, ())
    noisy = irt.link(source=new({"I02": 0.4}, sd=0.25), target=seen(TRUTH, "old"))
    assert (noisy.anchors[2].effect_size > 0.05, noisy.anchors[2].flagged) == (True, False)
    assert "low_power" in codes(noisy)


def test_without_covariances_size_alone_flags_and_there_is_no_total():
    link = irt.link(
        source=seen(TRUTH, "new", drift={"I02": 0.6}, exact=False), target=seen(TRUTH, "old", exact=False)
    )
    assert (link.flagged, link.anchors[2].test, link.anchors[2].se_drift) == (("I02",), None, None)
    assert (link.error.sampling, link.error.total) == (None, None)
    assert link.error.anchors.B > 0.02
    assert "'new' has no covariance" in link.error.reason


def test_other_causes_of_a_flag():
    truth = [replace(TRUTH[0], a=-0.8), *TRUTH[1:]]
    source = new(truth=truth)
    errors = source.uncertainty.scaled(np.where(np.arange(26) == 3, 40.0, 1.0))
    link = irt.link(
        source=replace(source, uncertainty=errors), target=seen(truth, "old"), misfit=["I04", "other"]
    )
    found = {anchor.item: anchor.causes for anchor in link.anchors if anchor.flagged}
    assert found == {"I00": ("slope_not_positive",), "I01": ("imprecise",), "I04": ("misfit",)}
    assert "mean_geometric_mean" not in link.methods
    assert "methods_unavailable" in codes(link)


def test_robust_z_is_an_option():
    anchor = irt.link(source=new({"I02": 0.9}), target=OLD, flag_rule="robust_z").anchors[2]
    assert (anchor.causes, anchor.robust_z > 2.5) == (("robust_z",), True)


def test_drift_is_signed_on_the_target_scale_and_its_error_is_right():
    points = irt.Transformation(source="old", target="points", A=10, B=50)
    truth = items(["2pl"] * 4 + ["grm"] * 2)
    found = [
        irt.link(
            source=seen(truth, "new", 1.2, 0.4, sd=0.03, seed=seed, drift={"I02": -0.8}),
            target=points.parameters(seen(truth, "old", sd=0.03, seed=seed)),
        ).anchors
        for seed in range(40)
    ]
    every = [(anchor, -8 * (anchor.item == "I02")) for anchors in found for anchor in anchors]
    for estimate in ("drift", "shift"):
        z = [(getattr(anchor, estimate) - true) / getattr(anchor, f"se_{estimate}") for anchor, true in every]
        assert (np.mean(z), np.std(z)) == pytest.approx((0, 1), abs=0.15)


def test_the_detectable_drift_is_found_four_times_in_five():
    size = irt.link(source=new(sd=0.12), target=seen(TRUTH, "old")).anchors[3].detectable_drift
    sources = (seen(TRUTH, "new", 1.2, 0.4, sd=0.12, seed=seed, drift={"I03": size}) for seed in range(100))
    found = ["I03" in irt.link(source=source, target=seen(TRUTH, "old")).flagged for source in sources]
    assert np.mean(found) == pytest.approx(0.8, abs=0.12)


def test_influence_is_the_change_from_excluding(monkeypatch):
    source = new({"I02": 0.5})
    link, rest = irt.link(source=source, target=OLD), irt.link(source=source, target=OLD, exclude=["I02"])
    change, found = (
        np.subtract(constants(link.transformation), constants(rest.transformation)),
        link.anchors[2].influence,
    )
    assert (found.on_A, found.on_B) == pytest.approx(change)
    assert rest.anchors[2].influence is None
    monkeypatch.setattr(estimator, "MOST_REFITS", 5)
    found = irt.link(source=source, target=OLD).anchors[2].influence
    assert (found.on_A, found.on_B) == pytest.approx(change, abs=0.01)


def test_curve_gaps_and_coverage():
    own = items(["2pl"] * 60, seed=1, prefix="N")
    link = irt.link(
        source=new(sd=0, truth=TRUTH + own),
        target=seen(TRUTH, "old"),
        content={"I00": "sums", "N00": "shapes"},
    )
    assert (link.gaps.before.rms > 0.5, link.gaps.after.maximum) == (True, pytest.approx(0, abs=1e-8))
    assert (link.coverage.share, link.coverage.anchor_range[0]) == pytest.approx(
        (1 / 6, min(i.b[0] for i in TRUTH))
    )
    assert codes(link) == {"small_anchor_share", "content_not_covered"}


def test_methods_disagree_only_by_a_gap_that_matters():
    assert not irt.link(source=new(), target=OLD).methods_disagree
    changed = [replace(item, a=item.a / 4, b=(item.b[0] + 2.5,)) for item in TRUTH[:4]] + TRUTH[4:]
    assert "methods_disagree" in codes(irt.link(source=new(truth=changed), target=OLD))


def test_excluding_does_not_shrink_the_error_for_free():
    scattered = new(dict(zip(OLD.by_name, [0, 0.7, 0, -0.6] * 3, strict=True)))
    link = irt.link(source=scattered, target=OLD)
    assert "flags_both_ways" in codes(link)
    rest = irt.link(source=scattered, target=OLD, exclude=link.flagged)
    assert rest.exclusions_isolated is False
    assert rest.error.total.B == pytest.approx(
        np.hypot(link.error.total.B, rest.transformation.B - link.transformation.B)
    )

    outlier = irt.link(source=new({"I02": 1.0}), target=OLD, exclude=["I02"])
    assert outlier.exclusions_isolated
    assert outlier.error.total.B < outlier.all_anchors.error.total.B / 2


def test_testlets_drift_together_and_are_left_out_together():
    testlets = {item.item: f"T{n // 3}" for n, item in enumerate(TRUTH)}
    source = new({name: 0.3 * int(testlet[1]) for name, testlet in testlets.items()})
    by_item, by_testlet = (
        irt.link(source=source, target=OLD, testlets=t).error.anchors.B for t in (None, testlets)
    )
    assert by_testlet > 1.5 * by_item
    one = irt.link(source=source, target=OLD, testlets=dict.fromkeys(testlets, "T")).error
    assert (one.sampling is not None, one.total, "one testlet" in one.reason) == (True, None, True)


def test_many_anchors_are_left_out_in_groups_with_about_the_same_error(monkeypatch):
    truth, rng = items(["2pl"] * 120), np.random.default_rng(0)
    drift = {item.item: rng.normal(0, 0.2) for item in truth}
    ends = {"source": new(drift, truth=truth), "target": seen(truth, "old")}
    assert len(set(jackknife.units_of(list(drift), {}))) == jackknife.MOST_REFITS
    grouped = irt.link(**ends).error.anchors.B
    monkeypatch.setattr(jackknife, "MOST_REFITS", len(truth))
    assert grouped == pytest.approx(irt.link(**ends).error.anchors.B, rel=0.2)


def wandering(scale, seed, sd, noise=0.01):
    drift = np.random.default_rng(seed).normal(0, sd, len(TRUTH))
    return seen(TRUTH, scale, sd=noise, drift=dict(zip(OLD.by_name, drift, strict=True)))


def test_the_same_link_made_twice_has_one_error():
    one, again = (irt.link(source=wandering("new", 1, 0.2), target=OLD).transformation for _ in range(2))
    assert one.error.anchors.B > 0.02
    assert one.then(again.inverse()).error.total.B == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("drift_of_waves", [0.02, 0.2])
def test_a_conversion_between_waves_on_the_same_anchors_has_the_error_of_their_direct_link(drift_of_waves):
    bank = wandering("bank", 1, 0.25)
    spring, autumn = wandering("spring", 2, drift_of_waves), wandering("autumn", 3, drift_of_waves)
    out, back = (irt.link(source=wave, target=bank).transformation for wave in (autumn, spring))
    direct = irt.link(source=autumn, target=spring).error.total.B
    assert out.then(back.inverse()).error.total.B == pytest.approx(direct, abs=0.008)


def test_steady_drift_of_the_same_anchors_adds_up_along_a_chain():
    waves = [wandering(f"wave-{n}", 1, 0.08 * n) for n in range(4)]
    links = [irt.link(source=waves[n], target=waves[n - 1]).transformation for n in (3, 2, 1)]
    direct = irt.link(source=waves[3], target=waves[0]).error.anchors.B
    assert irt.chain(links).error.anchors.B == pytest.approx(direct, rel=0.1)


def test_links_on_other_items_are_independent():
    names, bank, wave = list(OLD.by_name), wandering("bank", 1, 0.2), wandering("wave", 2, 0.2)
    one, other = (irt.link(source=wave.select(some), target=bank) for some in (names[:6], names[6:]))
    sources = [set(each.transformation.uncertainty.only("anchors").loadings) for each in (one, other)]
    assert all(sources)
    assert not sources[0] & sources[1]


def test_a_bank_passes_on_the_errors_of_the_values_that_are_used():
    names = list(OLD.by_name)
    wave = seen(TRUTH, "wave", 0.9, -0.2, sd=0.05, drift={"I00": 0.5, "I01": -0.5})
    earlier = irt.link(source=wave.select(names[:5]), target=OLD).transformation
    imported = irt.Parameters.of(TRUTH[-1:], scale="old")
    bank = combine([earlier.parameters(wave.select(names[5:-1])), imported])
    assert irt.link(source=new(), target=bank).error.sampling is None
    link = irt.link(source=new(), target=bank, exclude=["I11"])
    assert link.error.anchors.B == pytest.approx(earlier.error.anchors.B, rel=0.5)
    assert set(earlier.uncertainty.loadings) < set(link.transformation.uncertainty.loadings)
