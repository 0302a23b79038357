import pytest

import fp_solver as fp
from fp_solver.io.keys import parse_setting


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a=1e-9", 1e-9),
        ("a = .5", 0.5),
        ("a=[1, 2]", [1, 2]),
        ("a=x**2", "x**2"),
        ("a=x==1", "x==1"),
    ],
)
def test_a_setting_is_toml_or_else_text(text, value):
    assert parse_setting(text) == ("a", value)


def test_overrides_replace_what_they_conflict_with(cases):
    overrides = {"initial.point": [0.3], "solve.end_time": 5, "parameters.kappa": 2}
    case = fp.load_case(cases / "desai_zwanzig_1d.toml", overrides)
    assert case.initial.points.tolist() == [[0.3]]
    assert case.saved_times == (2, 5)
    assert case.parameters == {"kappa": 2}


def test_a_misspelt_parameter_is_not_a_new_one(cases):
    with pytest.raises(fp.InputError, match="Did you mean 'kappa'"):
        fp.load_case(cases / "desai_zwanzig_1d.toml", {"parameters.kapp": 2})


def test_a_file_saved_on_windows_reads_alike(cases, tmp_path):
    text = (cases / "ou_2d.toml").read_text()
    (tmp_path / "ou.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert fp.load_case(tmp_path / "ou.toml").initial.mean.tolist() == [1, -0.5]


def test_a_start_is_read_from_an_earlier_result(cases, network_result, tmp_path):
    fp.save(network_result, tmp_path)
    overrides = {"initial.result": str(tmp_path), "initial.time": 5}
    case = fp.load_case(cases / "tanh_network_1d.toml", overrides)
    assert case.initial.density([[0.2]]) == network_result.density([[0.2]], time=5)
