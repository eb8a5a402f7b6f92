"""Seconds for each feature through Python, the command line, REST and the console.

    python -m benchmarks.features

Each is run once, after a small programme has warmed the server and the library. Responses are simulated, to a
mix of 2PL and graded items, half of which are anchors. Python and the commands start from files, the
commands as whole processes. The console is timed to its page, without a browser and so without its plots.
"""

import secrets
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import machine, print_header, print_row
from scalebank import files, irt
from scalebank.contract import calibrating, calibration, link, network
from scalebank.db import embedded
from tests.console.visitor import Visitor
from tests.programme import Bank, responses
from tests.servers import SCALEBANK, serving

WAVES = ("old", "new", "third")


@dataclass(frozen=True)
class Size:
    persons: int
    items: int
    replicates: int

    def write(self, folder):
        rng, half = np.random.default_rng(self.persons), self.items // 2
        pool = []
        for number in range(4 * half):
            model, spread = ("grm", (-1.1, -0.3, 0.4, 1.2)) if number % 5 == 0 else ("2pl", (0,))
            b = rng.normal(0, 0.8)
            pool.append(
                irt.Item(f"Q{number}", model, rng.lognormal(0.2, 0.25), tuple(b + each for each in spread))
            )
        for wave, name in enumerate(WAVES):
            form = pool[wave * half : (wave + 2) * half]
            (folder / f"{name}.csv").write_bytes(
                responses(form, wave, mean=0.25 * wave, persons=self.persons)
            )


def python(folder, size):
    def read(name):
        return files.read_responses((folder / f"{name}.csv").read_bytes(), name)

    def fit(name, data=None, **options):
        fits[name] = calibrating.calibrate(data or read(name), graded, scale=name, **options)[0]

    fits, graded = {}, calibration.CalibrationOptions(model="grm")
    fit("old"), fit("third")
    yield "Check a file", lambda: read("new")
    yield "Calibrate", lambda: fit("new")
    yield "Calibrate, fixed anchors", lambda: fit("fixed", read("new"), fixed=fits["old"])
    yield (
        "Calibrate two groups, with DIF",
        lambda: fit("both", irt.Responses.concat({w: read(w) for w in WAVES[:2]})),
    )
    linked = partial(irt.link, source=fits["new"], target=fits["old"])
    yield "Link, with all its evidence", lambda: link.Link.of(linked())
    yield "Bootstrap", lambda: irt.bootstrap(linked(), source=read("new"), replicates=size.replicates)
    yield (
        "Link three forms",
        lambda: network.link_forms([fits[w] for w in WAVES], "old", network.NetworkOptions()),
    )
    for method in ("eap", "wle"):
        yield (
            f"Score a file, {method.upper()}",
            lambda method=method: irt.score(read("new"), fits["new"], method=method),
        )
    yield "Score table", lambda: irt.score_table(fits["new"])
    yield (
        "Equate",
        lambda: irt.equate(
            from_form=fits["new"], to_form=fits["old"], transformation=linked().transformation
        ),
    )
    yield "Export", lambda: files.export_parameters(fits["new"], "xlsx")


def command_line(folder, size):
    def command(words):
        return partial(
            subprocess.run, [SCALEBANK, *words.split()], cwd=folder, check=True, capture_output=True
        )

    for name in ("old", "third"):
        command(f"calibrate {name}.csv --model grm --out {name}.json")()
    yield "Check a file", command("check new.csv")
    yield "Calibrate", command("calibrate new.csv --model grm --out new.json")
    yield "Calibrate, fixed anchors", command("calibrate new.csv --model grm --fixed old.json")
    yield "Calibrate two groups, with DIF", command("calibrate old.csv new.csv --model grm")
    yield "Link, with all its evidence", command("link --source new.json --target old.json")
    yield "Report", command("link --source new.json --target old.json --report link.html")
    yield (
        "Bootstrap",
        command(f"bootstrap --source new.csv --bank old.json --model grm --replicates {size.replicates}"),
    )
    yield "Link three forms", command("link-forms old.json new.json third.json")
    for method in ("eap", "wle"):
        yield (
            f"Score a file, {method.upper()}",
            command(f"score new.csv --parameters new.json --method {method} --out {method}.csv"),
        )
    yield "Score table", command("score-table new.json")
    yield "Equate", command("equate --from new.json --to old.json")
    yield "Export", command("reformat new.json --out new.xlsx")


def founded(api, folder):
    bank = Bank(api)
    for name in ("old", "third"):
        bank.calibrate(name, (folder / f"{name}.csv").read_bytes(), "grm")
    bank.post("/metrics", key="math", base="old")
    bank.policy(error_budget=1)
    return bank


def settle(bank):
    if flagged := bank.get("/links/new")["undecided"]:
        bank.decide("new", flagged, "keep")


def rest(api, folder, size):
    bank, content = founded(api, folder), (folder / "new.csv").read_bytes()

    def job(path, **body):
        return lambda: bank.finish(bank.post(path, **body))

    def download(path):
        return lambda: api.get(bank.url(path)).raise_for_status()

    yield "Check a file", lambda: bank.form("/datasets/preview", content)
    yield "Calibrate", lambda: bank.calibrate("new", content, "grm")
    yield (
        "Calibrate, fixed anchors",
        job("/calibrations", key="fixed", datasets=["new"], model="grm", fixed="math"),
    )
    yield (
        "Calibrate two groups, with DIF",
        job("/calibrations", key="both", datasets=["old", "new"], model="grm"),
    )
    yield "Link, with all its evidence", lambda: bank.link("new")
    yield "Report", download("/links/new/report")
    yield "Bootstrap", job("/links/new/bootstraps", replicates=size.replicates)
    yield "Link three forms", job("/networks", key="all", calibrations=WAVES, target="old")
    settle(bank)
    yield "Approve", lambda: bank.approve("new")
    for method in ("eap", "wle"):
        yield (
            f"Score a file, {method.upper()}",
            partial(bank.form, "/scores/file", content, metric="math", method=method),
        )
    yield "Score table", download("/forms/new/score-table?metric=math")
    yield "Equate", download("/equating?metric=math&from_form=new&to_form=old")
    yield "Export", download("/metrics/math/releases/latest/export?format=xlsx")
    yield "Convert", lambda: bank.post("/conversions", source="new", target="math", values=[0.5] * 100)
    yield "Graph", download("/graph")
    yield "Periodic audit", job("/audits", key="now")
    yield "Renorm", lambda: renorm(bank)
    yield "Withdraw", lambda: bank.post("/links/new/withdraw", revision=bank.get("/links/new")["revision"])


def renorm(bank):
    bank.post("/metrics/math/versions", source="math@1", target="math@2", standard="new", reason="Timed.")
    bank.post("/metrics/math/versions/2/activate")


def console(server, api, folder, size):
    bank, admin = founded(api, folder), Visitor.signed_in(server, api)
    at, file = f"/banks/{bank.key}", {"file": ("new.csv", (folder / "new.csv").read_bytes())}

    def press(page, button, **typed):
        return partial(admin.press, admin.get(at + page), button, **typed)

    def calibrate(**typed):
        return press("/new-calibration", "Start the calibration", model="grm", **typed)

    def download(path):
        return lambda: admin.client.get(at + path).raise_for_status()

    yield (
        "Check a file",
        lambda: admin.client.post(
            f"{at}/upload/preview", data=admin.get(f"{at}/upload").forms[-1].values, files=file
        ).raise_for_status(),
    )
    bank.form("/datasets", file["file"][1], key="new")
    yield "Calibrate", calibrate(key="new", datasets=["new"])
    yield "Calibrate, fixed anchors", calibrate(key="fixed", datasets=["new"], fixed="math")
    yield "Calibrate two groups, with DIF", calibrate(key="both", datasets=["old", "new"])
    yield "Link, with all its evidence", press("/new-link?source=new", "Estimate the link")
    yield "Report", download("/links/new/report")
    settle(bank)
    yield "Approve", press("/links/new", "Approve and publish")
    yield "Score table", press("/forms/new", "Show the table")
    yield "Equate", press("/forms/new", "Equate", to_form="old")
    yield "Export", download("/metrics/math/releases/2/export?format=xlsx")
    yield "Convert", press("/convert", "Convert", source="new", target="math@1", values="0.5 " * 100)
    yield "Graph", download("/graph")
    yield "Periodic audit", press("/findings", "Run the audit now")
    draft_version = press("/metrics/math", "Draft the version", standard="new", reason="Timed.")
    activate_version = partial(admin.press, f"{at}/metrics/math/versions/2/activate", "Activate math@2")
    yield "Renorm", lambda: (draft_version(), activate_version())
    yield "Withdraw", press("/links/new/withdraw", "Withdraw the link", reason="Timed.")


def seconds(features):
    taken = {}
    for feature, run in features:
        start = time.perf_counter()
        run()
        taken[feature] = time.perf_counter() - start
    return taken


def measure(server, api, scratch, size, commands=True):
    folder = scratch / secrets.token_hex(4)
    folder.mkdir()
    size.write(folder)
    return {
        "Python": seconds(python(folder, size)),
        "Command": seconds(command_line(folder, size)) if commands else {},
        "REST": seconds(rest(api, folder, size)),
        "Console": seconds(console(server, api, folder, size)),
    }


def main(server, api, scratch):
    measure(server, api, scratch, Size(500, 12, 20), commands=False)
    for size in (Size(650, 26, 1000), Size(55_000, 74, 20)):
        taken = measure(server, api, scratch, size)
        print(f"\n{size.persons:,} persons x {size.items} items; {size.replicates:,} replicates\n")
        print_header("Seconds", *taken)
        for feature in taken["REST"]:
            print_row(
                feature, *(f"{each[feature]:.2f}" if feature in each else "" for each in taken.values())
            )


if __name__ == "__main__":
    print(machine())
    with (
        tempfile.TemporaryDirectory() as temporary,
        embedded.running(Path(temporary) / "data") as postgres,
        serving(Path(temporary), database_url=postgres.url) as running,
        running.client() as client,
    ):
        main(running, client, Path(temporary))
