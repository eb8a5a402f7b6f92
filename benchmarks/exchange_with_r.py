"""Files to and from R's mirt: python benchmarks/exchange_with_r.py [path to Rscript]

Out: R loads our export of a simulated bank with every model, and scores its check patterns.
In: R calibrates two simulated waves and writes its coefficients and covariances. Their link is set
beside the link of our own calibrations of the same responses.
"""

import io
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import print_header, print_row

from scalebank import files, irt
from scalebank.contract.files import ParameterOptions

RSCRIPT = sys.argv[1] if len(sys.argv) > 1 else "Rscript"
MODELS = {"rasch": "Rasch", "2pl": "2PL", "3pl": "3PL", "grm": "graded", "gpcm": "gpcm"}
GUESSING = (-1.4, 0.5)  # the mean and SD of the normal prior on logit(c), in both programs

CALIBRATE = """
suppressMessages(library(mirt))
arguments <- commandArgs(TRUE)
responses <- read.csv("responses.csv")[-1]
model <- sprintf("F = 1-%d", ncol(responses))
if (arguments[1] == "3PL") {
  model <- sprintf("%s\\nPRIOR = (1-%d, g, norm, %s, %s)", model, ncol(responses), arguments[2], arguments[3])
}
fit <- mirt(responses, model, arguments[1], SE = TRUE, TOL = 1e-7, verbose = FALSE,
            technical = list(NCYCLES = 5000))
write.csv(coef(fit, simplify = TRUE)$items, "items.csv")
write.csv(vcov(fit), "vcov.csv")
"""


def run_r(folder, *arguments):
    done = subprocess.run([RSCRIPT, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def simulated_items(model, count, rng):
    steps = np.array([-1.0, 0.0, 1.0] if irt.Model(model).polytomous else [0.0])
    return [
        irt.Item(
            f"{model}_{n}" if model[0].isalpha() else f"I{model}_{n}",
            model,
            1.0 if irt.Model(model).fixed_slope else rng.uniform(1, 2),
            tuple((steps + rng.uniform(-1, 1)).tolist()),
            0.2 if model == "3pl" else 0.0,
        )
        for n in range(count)
    ]


def exports(folder, rng):
    items = [item for model in irt.Model for item in simulated_items(model, 3, rng)]
    items[0], items[1] = replace(items[0], item="=odd name"), replace(items[1], item="007")
    items.append(irt.Item("merged", "grm", 1.4, (-0.5, 0.6), first_code=1, categories=(0, 1, 1, 2)))
    bank = irt.Parameters.of(items, scale="simulated@1", groups=[irt.Group("all", 0.2, 1.1)])
    print_header("Export", "Largest difference in theta or SE")
    for format, package in {
        "mirt": "mirt",
        "mirtcat": "mirtCAT",
        "catr": "catR",
        "testdesign": "TestDesign",
    }.items():
        if "TRUE" not in run_r(folder, "-e", f"print(requireNamespace('{package}', quietly = TRUE))"):
            print_row(package, "not installed")
            continue
        chosen = bank.select([item.item for item in items if format != "catr" or item.model == "grm"])
        zipfile.ZipFile(io.BytesIO(files.export_parameters(chosen, format).data)).extractall(folder)
        print_row(package, run_r(folder, "load.R").split()[-1])


def calibrated_twice(folder, responses, model, scale):
    (folder / "responses.csv").write_bytes(files.write_responses(responses))
    (folder / "calibrate.R").write_text(CALIBRATE)
    run_r(folder, "calibrate.R", MODELS[model], *GUESSING)
    items, covariance = ((folder / name).read_bytes() for name in ("items.csv", "vcov.csv"))
    priors = irt.Priors(guessing=irt.LogitNormal(*GUESSING))
    return (
        files.read_parameters(
            items, "items.csv", ParameterOptions(first_code=0), scale=scale, covariance=covariance
        ),
        irt.calibrate(responses, model=model, priors=priors, scale=scale),
    )


def imports(folder, rng):
    print_header("Model", "Calibrated by", "A", "B", "Sampling SE of A", "of B")
    for model in MODELS:
        items = simulated_items(model, 12, rng)
        waves = [
            calibrated_twice(folder, irt.simulate(items, rng.normal(mean, sd, 2000), rng=rng), model, scale)
            for scale, mean, sd in (("new", 0.4, 1.1), ("old", 0.0, 1.0))
        ]
        for program, source, target in zip(("mirt", "Scalebank"), *waves, strict=True):
            link = irt.link(source=source, target=target)
            found = link.transformation.A, link.transformation.B, link.error.sampling.A, link.error.sampling.B
            print_row(model, program, *(f"{value:.5f}" for value in found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(
            run_r(scratch, "-e", "cat(R.version.string, '; mirt ', format(packageVersion('mirt')), sep = '')")
        )
        for part in (exports, imports):
            print()
            part(Path(scratch), np.random.default_rng(7))
