"""Scoring speed on simulated responses, beside PyPI's mirt where it is installed.

python benchmarks/scoring.py [--persons N]
"""

import argparse
from functools import partial
from itertools import cycle

import numpy as np
from timing import machine, print_header, print_row, timed

from scalebank import irt
from scalebank.contract.scores import Pattern, responses_of

METHODS = ("eap", "map", "ml", "wle")


def bank(size, rng):
    slopes, difficulties = rng.uniform(0.7, 2.0, size), rng.normal(size=size)
    items = [irt.Item(f"i{n}", "2pl", slopes[n], (difficulties[n],)) for n in range(size)]
    return irt.Parameters.of(items, scale="bank")


def peer_scorer(parameters):
    try:
        import mirt
        from mirt.models import TwoParameterLogistic
    except ImportError:
        return None
    model = TwoParameterLogistic(n_items=len(parameters.items))
    slopes, difficulties = np.array([item.values for item in parameters.items]).T
    model.set_parameters(discrimination=slopes, difficulty=difficulties)
    model._is_fitted = True  # it scores only fitted models, and has no public way to say that one is
    return partial(mirt.fscores, model)


def batch(persons, rng):
    """Both programs start from the same integer array, and check it."""
    parameters = bank(60, rng)
    array = irt.simulate(parameters.items, rng.normal(size=persons), rng=rng).cells.codes.astype(int)
    peer = peer_scorer(parameters)
    print(f"\n{persons:,} persons x 60 items (2PL)\n")
    print_header("Method", "Scalebank (s)", "PyPI mirt (s)", "Ratio", "Median gap in theta")
    for method in METHODS:
        ours = timed(partial(irt.score, array, parameters, items=list(parameters.by_name), method=method))
        if peer is None:
            print_row(method.upper(), f"{ours.seconds:.3f}", "not installed", "", "")
            continue
        theirs = timed(partial(peer, array, method=method.upper()), least=1)
        gap = np.nanmedian(np.abs(ours.result.theta - np.ravel(theirs.result.theta)))
        ratio = theirs.seconds / ours.seconds
        print_row(
            method.upper(), f"{ours.seconds:.3f}", f"{theirs.seconds:.3f}", f"{ratio:.1f}", f"{gap:.0e}"
        )


def single(rng):
    parameters = bank(20_000, rng)
    # More forms than the library keeps, so that each is new to it.
    forms = (rng.choice(20_000, 40, replace=False) for _ in range(200))
    patterns = cycle([Pattern(person="one", responses={f"i{n}": int(n % 2) for n in form}) for form in forms])
    print("\nOne person with 40 answers, against 20,000 items\n")
    print_header("Method", "One person (ms)")
    for method in METHODS:
        timing = timed(
            lambda method=method: irt.score(responses_of([next(patterns)]), parameters, method=method)
        )
        print_row(method.upper(), f"{1000 * timing.seconds:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=100_000)
    print(machine())
    generator = np.random.default_rng(1)
    batch(parser.parse_args().persons, generator)
    single(generator)
