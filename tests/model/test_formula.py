import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fp_solver import InputError
from fp_solver.model.formula import Formula
from fp_solver.model.landmarks import find_landmarks


def evaluate(text, x=0.7):
    return Formula(text, ["x"], {"k": 3.0}, "potential")({"x": np.float64(x)})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2 * x^2 + 1", 1.98),
        ("-x^2", -0.49),
        ("2^3^2", 512),
        ("k * pi", 3 * math.pi),
        ("0 < x < 1", 1),
        ("0 < x < 0.5", 0),
        ("x > 0 & x < 0.5 | x > 0.6", 1),
        ("(x > 0) + (x > 0.5)", 2),
        ("where(x > 1, 5, relu(-x) + 2)", 2),
        ("max(1, x, 4)", 4),
        ("1 / 2", 0.5),
        ("sigmoid(x)", 1 / (1 + math.exp(-0.7))),
        ("softplus(x)", math.log(1 + math.exp(0.7))),
        ("gelu(x)", 0.35 * (1 + math.erf(0.7 / math.sqrt(2)))),
        ("2 · x − 1", 0.4),
    ],
)
def test_formulas_read_as_mathematics(text, value):
    assert evaluate(text) == pytest.approx(value, rel=1e-14)


def joined(children):
    operations = {"+": np.add, "-": np.subtract, "*": np.multiply}
    return st.builds(
        lambda a, sign, b: (f"sin({a[0]}) {sign} ({b[0]})", operations[sign](math.sin(a[1]), b[1])),
        children,
        st.sampled_from(sorted(operations)),
        children,
    )


@given(st.recursive(st.just(("x", 0.7)) | st.floats(-9, 9).map(lambda v: (repr(v), v)), joined))
def test_random_formulas_have_their_value(pair):
    assert evaluate(pair[0]) == pytest.approx(pair[1], rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "x.real",
        "[x for x in (1, 2)]",
        "(lambda: 1)()",
        "open('file')",
        "x if x else 1",
        "x[0]",
        "exp(x=1)",
        "'text'",
        "import os",
    ],
)
def test_code_is_refused(text):
    with pytest.raises(InputError, match="code"):
        evaluate(text)


@pytest.mark.parametrize("text", ["(" * 5000 + "x" + ")" * 5000, "-" * 40_000 + "x", "x+" * 40_000])
def test_vast_formulas_are_refused(text):
    with pytest.raises(InputError):
        evaluate(text)


def test_a_tower_of_powers_overflows_at_once():
    assert evaluate("9**9**9**9") == np.inf


@given(st.text("x+-*/^()., 01eksin<&", max_size=12))
def test_any_text_is_a_formula_or_a_clear_error(text):
    try:
        assert np.shape(evaluate(text)) == ()
    except InputError as error:
        assert str(error).startswith("potential")


def test_landmarks_are_where_the_parts_vanish():
    formula = Formula("exp(-((x - 7) / 1e-3)**2) + abs(2 * y + 1)", ["x", "y"], {}, "start")
    along_x, along_y = find_landmarks(formula, ["x", "y"])
    assert along_x == pytest.approx([7])
    assert along_y == pytest.approx([-0.5])


@pytest.mark.parametrize(
    ("text", "far"),
    [
        ("log(3 * exp(-x**2) + exp(-2 * x**2) / 2)", np.log(3) - 1e6),
        ("log(cosh(x))", 1000 - np.log(2)),
        ("log1p(exp(x))", 1000),
        ("log(exp(-x) / (1 + exp(-x))**2)", -1000),
    ],
)
def test_a_log_of_exponentials_outlasts_their_range(text, far):
    x = np.array([0.5, 1000])
    near = eval(text, vars(np) | {"x": 0.5})
    assert Formula(text, ["x"], {}, "f")({"x": x}) == pytest.approx([near, far], rel=1e-14)
