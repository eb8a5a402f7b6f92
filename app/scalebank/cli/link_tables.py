"""Links, and what is made of them, as text."""

from collections.abc import Iterable

from scalebank import irt
from scalebank.cli import output
from scalebank.contract.bootstrap import Bootstrap
from scalebank.contract.equating import Equating
from scalebank.contract.link import Link
from scalebank.contract.network import Network
from scalebank.contract.parameters import Error, Transformation
from scalebank.errors import listing

CONSTANTS = ("A", "B", "SE of A", "SE of B")


def constants(transformation: Transformation) -> tuple[float | None, ...]:
    """With the total error."""
    total = transformation.error.total
    return transformation.A, transformation.B, *((total.A, total.B) if total else (None, None))


def show_error(error: Error, more: Iterable[tuple[str, float, float]] = ()) -> None:
    parts = {"sampling of persons": error.sampling, "choice of anchors": error.anchors, "total": error.total}
    rows = [(name, part and part.A, part and part.B) for name, part in parts.items()]
    output.table("Standard errors", ["From", "A", "B"], [*rows, *more])


def show_link(link: Link) -> None:
    used = sum(anchor.used for anchor in link.anchors)
    basis = f", {link.method}, {used} of {len(link.anchors)} anchors" if link.anchors else ""
    output.line(f"Link from '{link.source}' to '{link.target}' ({link.design.replace('_', ' ')}{basis})")
    output.line(link.equation)
    if link.design == "stated":
        output.table("Standard errors", ["From", "A", "B"], [("total, as stated", *constants(link)[2:])])
    else:
        show_error(link.error)
    compared: list[tuple[str, Transformation | None]] = [(each.method, each) for each in link.methods]
    if link.flagged:
        compared.append((f"{link.method}, without flagged", link.without_flagged))
    if used < len(link.anchors):
        compared.append((f"{link.method}, all anchors", link.all_anchors))
    output.table(
        "Methods, with total errors",
        ["Method", *CONSTANTS],
        [(name, *constants(each)) for name, each in compared if each],
    )
    show_anchors(link)
    output.table(
        "Common items that are no anchors", ["Item", "Reason"], [(e.item, e.reason) for e in link.left_out]
    )
    for advice in link.advice:
        output.line(f"\n{advice.message}")


def note_advice(link: irt.Link) -> None:
    """For a command that rests on a link without showing it."""
    for advice in link.advice:
        output.note(advice.message)


def show_anchors(link: Link) -> None:
    rows = []
    for each in link.anchors:
        p, on_B = each.test and each.test.p, each.influence and each.influence.on_B
        rows.append((each.item, each.drift, each.se_drift, p, each.effect_size, on_B, each.used, each.causes))
    title = f"Anchors ({len(link.flagged)} flagged; drift is positive where an item is now harder)"
    output.table(title, ["Item", "Drift", "SE", "p", "Effect size", "On B", "Used", "Flag"], rows)


def show_bootstrap(answer: Bootstrap) -> None:
    output.line(answer.equation)
    output.table(
        f"Sampling error from {answer.replicates:,} resamples of the persons ({answer.failed:,} failed)",
        ["Constant", "Estimate", "SE", "2.5%", "97.5%"],
        [
            ("A", answer.A, answer.sampling.A, answer.interval_A.low, answer.interval_A.high),
            ("B", answer.B, answer.sampling.B, answer.interval_B.low, answer.interval_B.high),
        ],
    )


def show_network(network: Network) -> None:
    output.line(f"theta[{network.target}] = A * theta[form] + B, with total errors")
    for form in network.forms:
        rows = [(" > ".join(route.path), *constants(route)) for route in form.routes]
        if len(rows) > 1:
            rows.append(("average of routes", *constants(form.average)))
        rows += [(f"simultaneous, {each.method}", *constants(each)) for each in form.simultaneous]
        output.table(f"From '{form.source}' to '{network.target}'", ["By", *CONSTANTS], rows)
    output.table(
        "Direct links",
        ["Source", "Target", *CONSTANTS, "Anchors", "Flagged"],
        [(edge.source, edge.target, *constants(edge), edge.anchors, edge.flagged) for edge in network.edges],
    )
    output.table(
        "Loops, which should give A = 1 and B = 0",
        ["Path", *CONSTANTS, "p, sampling", "p, total"],
        [(" > ".join(loop.path), *constants(loop), loop.sampling.p, loop.total.p) for loop in network.loops],
    )
    if network.isolated:
        output.line(f"\nNo route to the target: {listing(network.isolated)}")
    for advice in network.advice:
        output.line(f"\n{advice.message}")


def show_equating(answer: Equating) -> None:
    output.line(
        f"Scores on '{answer.from_form}' as scores on '{answer.to_form}' ({answer.method.replace('_', ' ')})"
    )
    if answer.transformation:
        output.line(answer.transformation.equation)
    output.table(
        "",
        ["Score", "Equated", "SE", "Sampling SE", "Theta"],
        [(row.score, row.equated, row.se, row.se_sampling, row.theta) for row in answer.table],
    )
    if answer.reason:
        output.line(f"\n{answer.reason}")
