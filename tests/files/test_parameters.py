import json
import math
import os
import random

import numpy as np
import pytest

from scalebank import files, irt
from scalebank.contract.files import ParameterOptions
from tests import reference

OURS = "item,model,ncat,a,c,b1,b2\nI1,3PL,2,1.5,0.2,-0.5,\nI2,GRM,3,2,0,-1,0.25\n"
ITEMS = (irt.Item("I1", "3pl", 1.5, (-0.5,), 0.2), irt.Item("I2", "grm", 2.0, (-1.0, 0.25)))
FLEXMIRT = (
    "1\tv1\t1\t1\t1\t2\t-1.3862944\t0.75\t1.5\n"
    "1\tv2\t1\t1\t2\t3\t2.0\t-0.5\t2.0\n"
    "1\tv3\t1\t1\t2\t2\t1.0\t0.5\n"
    "1\tv4\t1\t1\t3\t4\t0\t1\t0\t0\t2.0\t0\t0.5\t1.0\t-0.25\n"
    "0\tGroup1\t1\t1\t0\t0.25\t1.44\n"
)
PARSCALE = """A simulated test

TEST1       3    4    3    0    1
    1    2    1
GROUP 01
BLOCK1      20001   1.00000   0.11938 -10.50000   0.14486   0.20000   0.03718
   0.00000   0.00000
   0.00000   0.00000
RATINGS     30002   2.00000   0.02198   0.50000   0.02374   0.00000   0.00000
RATINGS     3Q 03   0.50000   0.02198-100.00000   0.02374   0.00000   0.00000
   0.75000  -0.75000   0.00000
   0.02753   0.02710   0.00000
BLOCK3      20004   1.00000   0.11938   0.25000   0.14486   0.00000   0.00000
   0.00000   0.00000
   0.00000   0.00000
"""


def read(content, covariance=None, **options):
    data = content.encode() if isinstance(content, str) else content
    given = covariance.encode() if isinstance(covariance, str) else covariance
    matrix = None if given is None else (given, "covariance")
    found = files.examine_parameters(data, "f", ParameterOptions(**options), scale="s", covariance=matrix)
    return found.parameters


def code_of(content, **options):
    with pytest.raises(irt.Refusal) as refusal:
        read(content, **options)
    return refusal.value.code


@pytest.mark.parametrize("root", [reference.SIMULATED, reference.PUBLIC], ids=["simulated", "public"])
def test_every_sample_is_read_as_its_expected_values(root):
    if not (root / "formats").exists():
        pytest.skip("the public samples are not beside this checkout")
    for sample in json.loads((root / "formats" / "expected.json").read_text())["files"]:
        name, expected = (
            sample["file"],
            [reference.item(row) for row in reference.rows(root / "formats", sample["read_as"])],
        )
        options = {"D": 1} if name.endswith(".PAR") else {}
        if name in ("mirt_grm_irtpars.csv", "mirt_gpcm_irtpars.csv"):
            options = {"model": expected[0].model}
        data = (root / "formats" / name).read_bytes()
        if options:
            assert code_of(data).endswith("_needed")
        for found, item in zip(read(data, **options).items, expected, strict=True):
            assert (found.item, found.model) == (item.item, item.model), name
            assert found.values == pytest.approx(item.values, abs=1e-6), name


@pytest.mark.parametrize(
    "text",
    [
        OURS,
        OURS.replace(",", ";").replace(".", ","),
        OURS.upper().replace("-", "\u2212"),
        "Bank of 2026\n\n" + OURS.replace("-0.5,", "-0.5").replace(",", ", ") + ",,,\n",
        "b2,b1,c,a,model,item,ncat\nNA,-0.5,0.2,1.5,3pl,I1,2\n0.25,-1,NA,2,graded,I2,3\n",
        '"",a1,d,g,u,d1,d2\nI1,1.5,0.75,0.2,1,NA,NA\nI2,2,NA,NA,NA,2,-0.5\n',
        "ID,MODEL,PAR1,PAR2,PAR3\nI1,3PL,1.5,-0.5,0.2\nI2,GR,2,-1,0.25\n",
        json.dumps([{"item": i.item, "model": i.model, "a": i.a, "b": i.b, "c": i.c, "D": 1} for i in ITEMS]),
        json.dumps(
            {"items": [{"item": i.item, "model": i.model, "a": i.a, "b": i.b, "c": i.c} for i in ITEMS]}
        ),
    ],
)
def test_each_way_of_saving_gives_the_same_items(text):
    assert read(text).items == ITEMS


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("scaling_needed", "item,a,b\nI1,1,0\n"),
        ("scaling_needed", "Item,Model,a,b,c\nI1,3PL,1,0,0.2\n"),
        ("scaling_needed", "item,model,a,b1,b2\nI1,grm,1,0,1\n"),
        ("model_needed", "item,discrim,difficulty\nI1,2,0\n"),
        ("unknown_column", "item,a,b,lower asymptote\nI1,2,0,0.2\n"),
        ("unknown_column", "item,a,b,IRT_c\nI1,2,0,0.2\nI2,1,1,\n"),
        ("scaling_needed", "item,a,b,se_a,b.se,n\nI1,2,0,0.2,0.1,300\n"),
        ("intercepts_unclear", "item,model,a,d\nI1,2pl,2,1\n"),
        ("intercepts_unclear", "item,a,intercept\nI1,2,1\n"),
        ("invalid_parameters", "item,model,a,b,d1,d2\nI1,gpcm,1,0,0.5,-0.5\n"),
        ("invalid_parameters", "item,a,b,c,d\nI1,1,0,0.1,0.9\n"),
        ("invalid_parameters", '"",a1,d,g,u\nI1,1,0,0,0.9\n'),
        ("invalid_parameters", '"",a1,a2,d,g,u\nI1,1,0.5,0,0,1\n'),
        ("invalid_parameters", '"",a1,ak0,ak1,ak2,d0,d1,d2\nI1,1,0,0.7,2,0,1,1\n'),
        ("invalid_parameters", OURS.replace("-1,0.25", "1,0.25")),
        ("invalid_parameters", OURS.replace("-1,0.25", ",0.25")),
        ("invalid_parameters", OURS.replace("GRM,3", "GRM,4")),
        ("invalid_parameters", OURS.replace("0.2,", ",")),
        ("invalid_parameters", OURS.replace("1.5", "1.5x")),
        ("unknown_model", OURS.replace("GRM", "nominal")),
        ("duplicate_item", OURS.replace("I2", "i1 ")),
        ("duplicate_column", OURS.replace("b2", "B1")),
        ("truncated_file", OURS[:-8]),
        ("missing_column", "model,a,b\n2pl,1,0\n"),
        ("unknown_layout", "person,I1\n1,0\n"),
        ("form_needed", "form,item,model,a,b\nX,I1,2pl,1,0\nY,I1,2pl,1,0\n"),
        ("not_converged", '{"converged": false, "items": [{"item": "a", "model": "2pl", "a": 1, "b": [0]}]}'),
        ("invalid_parameters", '{"items": [{"item": "a", "model": "2pl", "a": NaN, "b": [0]}]}'),
        ("truncated_file", FLEXMIRT.rpartition("0\tGroup1")[0]),
        ("invalid_parameters", FLEXMIRT.replace("0\t1\t0\t0\t2.0", "0\t1\t0.3\t0\t2.0")),
    ],
)
def test_what_is_unclear_or_wrong_is_refused(code, text):
    assert code_of(text) == code


def test_declared_errors_follow_the_files_metric():
    found = read(OURS, D=1.7, se_a=0.1, se_b=0.2).uncertainty.standard_errors
    assert found == pytest.approx([0.17, 0.2, 0, 0.17, 0.2, 0.2, 0, 0])
    assert code_of(OURS, se_b=0.2) == code_of(OURS, se_a=0.1, se_b=0.2, exact=True) == "invalid_covariance"


def test_slopes_are_1_only_where_nothing_else_could_hold_them():
    rasch = (irt.Item("I1", "rasch", 1.0, (0.5,)),)
    assert read("item,b\nI1,0.5\n", D=1).items == rasch
    assert read("item,b,infit\nI1,0.5,1.1\n", D=1, model="rasch").items == rasch
    assert code_of("item,b\nI1,0.5\n", D=1, model="2pl") == "model_needed"


def test_every_faulty_row_is_named():
    with pytest.raises(irt.Refusal, match=r"(?s)Row 4: Item 'I1'.*Row 5: Item 'I2'"):
        read("Title\n\n" + OURS.replace("1.5", "x").replace("GRM,3", "GRM,4"))


def test_slopes_on_the_normal_metric_are_converted_once():
    covariance = "parameter,I1:a,I1:b1\nI1:a,0.01,0.002\nI1:b1,0.002,0.04\n"
    for text, options in (("item,a,b\nI1,2,0.5\n", {"D": 1.7}), ("item,model,a,b,D\nI1,2pl,2,0.5,1.7\n", {})):
        found = read(text, covariance, **options)
        assert found.items[0].values == (3.4, 0.5)
        np.testing.assert_allclose(found.covariance[:2, :2], [[0.0289, 0.0034], [0.0034, 0.04]])
    exported = files.export_parameters(found, "csv").data
    assert read(exported).items == found.items
    assert code_of(exported, D=1.7) == code_of('"",a1,d\nI1,1,0\n', D=1.7) == "scaling_needed"


def test_the_coding_is_kept_or_given():
    assert [item.first_code for item in read(OURS, first_code=1).items] == [1, 1]
    text = "item,model,ncat,a,b1,b2,first_code,categories\nI1,grm,4,1,0,1,1,0 1 - 2\n"
    assert read(text).items[0].unobserved == read(text, first_code=1).items[0].unobserved == (3,)
    assert code_of(text, first_code=0) == "conflicting_options"


def bank_on(A, B):
    rows = [f"I{n},2pl,2,{(1 + n % 3 / 2) / A},,{A * (n / 7 - 2) + B}\n" for n in range(29)]
    return "item,model,ncat,a,c,b1\n" + "".join(rows)


@pytest.mark.parametrize(("A", "B"), [(10, 50), (1, 3), (1, -3), (10, 0), (100, 500)])
def test_a_bank_far_from_the_standard_normal_needs_its_population(A, B):
    assert code_of(bank_on(A, B)) == code_of(bank_on(A, B), population_mean=B) == "population_needed"
    far, near = read(bank_on(A, B), population_mean=B, population_sd=A), read(bank_on(1, 0))
    ours, theirs = (irt.score([[1, 0]], bank, items=["I3", "I20"]).theta for bank in (far, near))
    assert ours == pytest.approx(A * theirs + B)
    link = irt.link(source=near, target=far).transformation
    assert pytest.approx((A, B), abs=1e-4) == (link.A, link.B)
    with pytest.raises(irt.Refusal, match="cannot be taken for"):
        irt.Parameters.of(far.items, scale="far")


def test_a_bank_of_symptoms_is_near_enough_and_a_stated_population_stands():
    assert read(bank_on(1, 1.8)).population == irt.Group()
    assert code_of(FLEXMIRT, population_mean=50, population_sd=10) == "conflicting_options"
    assert read(FLEXMIRT, population_mean=0.25, population_sd=1.2).groups == read(FLEXMIRT).groups


def test_python_is_asked_for_the_first_code_of_ratings():
    with pytest.raises(irt.Refusal, match="'I2' is the lowest") as refused:
        files.read_parameters(OURS.encode(), "f", scale="s")
    assert refused.value.code == "first_code_needed"
    for code in (0, 1):
        found = files.read_parameters(OURS.encode(), "f", ParameterOptions(first_code=code), scale="s")
        assert found.by_name["I2"].first_code == code
    assert files.read_parameters(OURS.partition("I2")[0].encode(), "f", scale="s").items == ITEMS[:1]


def test_python_gives_a_covariance_beside_the_file():
    data, values = b"item,a,b\nI1,1.5,-0.5\n", np.array([[0.04, 0.01], [0.01, 0.09]])
    given = labelled(["I1:a", "I1:b1"], values).encode()
    found = files.read_parameters(data, "f", ParameterOptions(D=1), scale="s", covariance=given)
    np.testing.assert_allclose(found.covariance[:2, :2], values)


def test_flexmirt():
    found = read(FLEXMIRT)
    assert [item.model for item in found.items] == ["3pl", "grm", "2pl", "gpcm"]
    wave = math.sin(math.pi / 3)
    intercepts = [0, 0.5 + 0.75 * wave, 1 + 1.25 * wave, 1.5]
    steps = (-np.diff(intercepts) / 2).tolist()
    assert found.values == pytest.approx([1.5, -0.5, 0.2, 2, -1, 0.25, 0.5, -2, 2, *steps, 0.25, 1.2])


def test_flexmirt_with_several_groups():
    text = FLEXMIRT + "1\tv1\t2\t1\t2\t2\t1.0\t2.0\n0\tGroup2\t2\t1\t0\t0\t1\n"
    assert code_of(text) == "form_needed"
    assert read(text, form="Group2").items == (irt.Item("v1", "2pl", 2.0, (-0.5,)),)


def test_parscale():
    assert read(PARSCALE, D=1.7).items == (
        irt.Item("0001", "3pl", 1.7, (-10.5,), 0.2),
        irt.Item("0002", "grm", 3.4, (-0.25, 1.25)),
        irt.Item("Q 03", "grm", 0.85, (-100.75, -99.25)),
        irt.Item("0004", "2pl", 1.7, (0.25,)),
    )
    assert code_of(PARSCALE) == "scaling_needed"
    assert code_of(PARSCALE.partition("BLOCK3")[0], D=1) == "truncated_file"
    partial_credit = PARSCALE.replace("    4    3", "    4    4").replace(
        "   0.75000  -0.75000   0.00000", "   0.00000   0.75000  -0.75000"
    )
    assert code_of(partial_credit, D=1) == "model_needed"
    assert read(partial_credit, D=1, model="gpcm").items[1] == irt.Item("0002", "gpcm", 2.0, (-0.25, 1.25))


@pytest.mark.parametrize("text", [FLEXMIRT, PARSCALE], ids=["flexmirt", "parscale"])
def test_fuzzing_ends_in_parameters_or_a_refusal(text):
    generator, outcomes = random.Random(1), set()
    pieces = [
        *"0123456789-+.e \t\n,;x\0é²",
        "",
        "1e999",
        "1e308",
        "1e-320",
        "nan",
        "99999",
        "GROUP 02\n",
        "\n\n",
    ]
    for _ in range(int(os.environ.get("FUZZ_CASES", 1000))):
        damaged = text
        for _ in range(generator.randint(1, 4)):
            at, other = generator.randint(0, len(damaged)), generator.randint(0, len(text))
            piece = generator.choice(pieces) if generator.random() < 0.9 else text[other : other + 80]
            damaged = (
                damaged[:at] + piece + damaged[at + generator.choice([0, len(piece), len(piece), 5, 90]) :]
            )
        try:
            outcomes.add(bool(np.isfinite(read(damaged, D=1).values).all()))
        except irt.Refusal as refusal:
            outcomes.add("refused" if "'f'" in refusal.message else refusal.message)
    assert outcomes == {True, "refused"}


def matrix(name, file):
    rows = reference.rows(name, file)
    return [row.pop("parameter") for row in rows], np.array([list(map(float, row.values())) for row in rows])


def labelled(labels, values):
    return "\n".join(
        [
            ",".join(['""', *labels]),
            *(",".join([label, *map(str, row)]) for label, row in zip(labels, values, strict=True)),
        ]
    )


@pytest.mark.parametrize(("name", "model"), [("cal_2pl", "2pl"), ("cal_grm", "grm")])
def test_a_covariance_of_intercepts_becomes_one_of_difficulties(name, model):
    data = (reference.case("formats") / f"mirt_{model}_slope_intercept.csv").read_bytes()
    labels, values = matrix(name, "expected_cov_slope_intercept.csv")
    _, expected = matrix(name, "expected_cov_ab.csv")
    # mirt counts a binary item's g and u too.
    places = [n + (n - 1) // 2 * 2 * (model == "2pl") for n in range(1, len(labels) + 1)]
    names = {"a": "a1", "d1": "d" if model == "2pl" else "d1"}
    numbered = [f"{names.get(label[4:], label[4:])}.{n}" for label, n in zip(labels, places, strict=True)]
    for each in (labels, numbered):
        found = read(data, labelled(each, values)).covariance[:-2, :-2]
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_mirts_guessing_is_a_logit_and_its_partial_credit_intercepts_are_sums():
    text = '"",a1,d,g,u,ak0,ak1,ak2,d0,d1,d2\nI1,2,1,0.2,1,,,,,,\nI2,2,,,,0,1,2,0,1,0.5\n'
    labels = ["a1.1.5", "d.2", "g.3", "d1.10", "d2.11"]
    jacobian = np.array(
        [
            [1, 0, 0, 0, 0],
            [1 / 4, -1 / 2, 0, 0, 0],
            [0, 0, 0.16, 0, 0],
            [1, 0, 0, 0, 0],
            [1 / 4, 0, 0, -1 / 2, 0],
            [-1 / 8, 0, 0, 1 / 2, -1 / 2],
        ]
    )
    found = read(text, labelled(labels, np.eye(5))).covariance[:-2, :-2]
    np.testing.assert_allclose(found, jacobian @ jacobian.T, atol=1e-12)
    assert code_of(text, covariance=labelled([*labels[:4], "d2.12"], np.eye(5))) == "invalid_covariance"


def test_a_covariance_is_joined_by_label():
    data = (reference.case("link_3pl") / "items.csv").read_bytes()
    labels, values = matrix("link_3pl", "cov_NEW.csv")
    found = read(data, labelled(labels[::-1], values[::-1, ::-1]), form="NEW")
    np.testing.assert_allclose(found.covariance[:-2, :-2], values, atol=1e-10)
    for faulty in (
        labelled(labels[1:], values[1:, 1:]),
        labelled(labels, -values),
        labelled(labels, values).rpartition("\n")[0],
    ):
        assert code_of(data, covariance=faulty, form="NEW") == "invalid_covariance"


def test_item_files():
    text = "Item;Model;NCat;First code;Key;Content;Testlet;Revision;Wording\n"
    text += "I1;2PL;2,0;;B;algebra;T1;2;x\n007;grm;5;1\n"
    first, second = files.read_items(text.encode(), "f")
    assert (first.key, first.content, first.testlet, first.revision) == ("B", "algebra", "T1", 2)
    assert (second.design, second.key) == (irt.Design("007", "grm", 5, 1), None)
    for faulty in (
        "item,model,ncat\nI1,2pl,4\n",
        "item,ncat\nI1,2.5\n",
        "item,modle\nI1,grm\n",
        "item\nI1\ni1\n",
        "item,ncat\nI1,2\nI2,2\nTotal,4\n",
    ):
        with pytest.raises(irt.Refusal):
            files.read_items(faulty.encode(), "f")
