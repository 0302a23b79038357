"""Every reader, on every form in which people have their files."""

import h5py
import numpy as np
import pytest

import fp_solver as fp
from fp_solver.io.data import read_network_data, read_samples
from fp_solver.io.particle_file import read_particles

X = np.array([-1.3, -0.9, -0.4, 0.1, 0.6, 1.1, 1.7, 2.3])
Y = np.array([0.5, -0.25, 1.5, 0.75, -2.0, 0.125, 3.0, -1.0])
TIMES = np.repeat([0.1, 0.3], 4)


def network(path):
    inputs, targets = read_network_data(path, "w * x_in", "y", ["w"], {})
    return [inputs["x_in"], targets]


def table(path):
    case = fp.load_table(path)
    assert case.box.bounds.tolist() == [[X[0], X[-1]]]
    return [X, -case.potential(X[:, None]) - 0.01]


def particles(path):
    found = read_particles(path, ["x_in", "y"])
    assert found["times"].tolist() == [0.1, 0.3]
    return [TIMES, *found["positions"].reshape(-1, 2).T]


READERS = {
    "network": (network, {"x_in": X, "y": Y}),
    "samples": (lambda path: read_samples(path, ["x_in", "y"]).T, {"x_in": X, "y": Y}),
    "samples in order": (lambda path: read_samples(path, ["a", "b"]).T, {"x_in": X, "y": Y}),
    "table": (table, {"x_in": X, "log_density": -(X**2)}),
    "particles": (particles, {"time": TIMES, "x_in": X, "y": Y}),
}


def text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def headed(rows, change):
    return [[change(name) for name in rows[0]], *rows[1:]]


def indexed(rows, *heading, label=str):
    return [[*heading, *rows[0]], *([label(k), *row] for k, row in enumerate(rows[1:]))]


def as_r(rows, *heading):
    return indexed(headed(rows, '"{}"'.format), *heading, label=lambda k: f'"{k + 1}"')


def european(rows):
    return text(rows, ";").replace(".", ",")


FORMS = {
    "clean": text,
    "semicolons": lambda rows: text(rows, ";"),
    "decimal commas": european,
    "tabs and decimal commas": lambda rows: european(rows).replace(";", "\t"),
    "byte-order mark": lambda rows: "\ufeff" + text(rows),
    "CRLF": lambda rows: text(rows).replace("\n", "\r\n"),
    "padded header": lambda rows: text(headed(rows, " {} ".format)),
    "capitals": lambda rows: text(headed(rows, str.upper)),
    "header in words": lambda rows: text(headed(rows, lambda n: n.replace("_", " ").title())),
    "blank rows": lambda rows: "\n" + text(rows).replace("\n", "\n\n,\n"),
    "title": lambda rows: "Run 3 of May\n" + text(rows),
    "padded title": lambda rows: "Run 3,,\n,,\n" + text(rows),
    "pandas index": lambda rows: text(indexed(rows, "")),
    "pandas index, tabs": lambda rows: text(indexed(rows, ""), "\t"),
    "pandas index, spaces": lambda rows: text(indexed(rows, ""), " "),
    "Unnamed: 0": lambda rows: text(indexed(rows, "Unnamed: 0")),
    "two indices": lambda rows: text(indexed(indexed(rows, "Unnamed: 0"), "")),
    "reset_index": lambda rows: text(indexed(rows, "index")),
    "write.csv": lambda rows: text(as_r(rows, '""')),
    "write.csv2": lambda rows: european(as_r(rows, '""')),
    "write.table": lambda rows: text(as_r(rows), " "),
    "write.table, commas": lambda rows: text(as_r(rows)),
    "all at once": lambda rows: (
        "\ufeffRun 3\n\n" + european(indexed(headed(rows, str.title), ""))
    ).replace("\n", "\r\n"),
}
DOUBTFUL = {
    "UTF-16": (lambda rows: text(rows).encode("utf-16"), "UTF-16"),
    "ANSI": (lambda rows: ("Données\n" + text(rows)).encode("cp1252"), "ANSI"),
    "commas for both": (lambda rows: text(rows).replace(".", ",").encode(), "semicolons"),
    "points for thousands": (
        lambda rows: (
            (european(rows[:1]) + european([*row[:-1], "@"] for row in rows[1:]))
            .replace("@", "1.250")
            .encode()
        ),
        "thousands",
    ),
}


def rows_of(columns):
    return [
        list(columns),
        *([f"{x:.6g}" for x in row] for row in zip(*columns.values(), strict=True)),
    ]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("reader", READERS)
def test_a_form_gives_the_numbers_that_were_written(tmp_path, reader, form):
    read, columns = READERS[reader]
    (path := tmp_path / "file.csv").write_bytes(FORMS[form](rows_of(columns)).encode())
    np.testing.assert_allclose(read(path), list(columns.values()), atol=1e-12)


@pytest.mark.parametrize("form", DOUBTFUL)
@pytest.mark.parametrize("reader", READERS)
def test_a_doubtful_form_names_its_cause(tmp_path, reader, form):
    (read, columns), (write, cause) = READERS[reader], DOUBTFUL[form]
    (path := tmp_path / "file.csv").write_bytes(write(rows_of(columns)))
    with pytest.raises(fp.InputError, match=cause):
        read(path)


@pytest.mark.parametrize("records", [False, True])
@pytest.mark.parametrize("reader", ["network", "samples", "table"])
def test_single_precision(tmp_path, reader, records):
    read, columns = READERS[reader]
    arrays = {name: np.float32(column) for name, column in columns.items()}
    if records:
        arrays = {"a": np.rec.fromarrays([range(8), *arrays.values()], names=["index", *arrays])}
    np.savez(tmp_path / "file.npz", **arrays)
    np.testing.assert_allclose(read(tmp_path / "file.npz"), list(columns.values()), atol=1e-6)


def test_single_precision_times_are_the_decimals_that_were_meant(tmp_path):
    arrays = {"times": [0.1, 0.3], "step": 0.01, "positions": np.zeros((2, 4, 1))}
    arrays = {name: np.float32(array) for name, array in arrays.items()}
    np.savez(tmp_path / "p.npz", **arrays)
    with h5py.File(tmp_path / "p.h5", "w") as file:
        file.update(arrays)
    for path in tmp_path.iterdir():
        found = read_particles(path, ["x"])
        assert (found["times"].tolist(), found["step"]) == ([0.1, 0.3], 0.01)


def test_a_single_precision_sample_on_a_wall_is_inside(tmp_path):
    np.save(tmp_path / "s.npy", np.float32([-0.1, 0.03, 0.1]))
    assert fp.Samples(read_samples(tmp_path / "s.npy", ["x"])).within(fp.Box([[-0.1, 0.1]])).size


def test_a_single_precision_table_has_its_measures_constant(tmp_path):
    x = np.linspace(-7, 7, 141, dtype=np.float32)
    np.savez(tmp_path / "t.npz", x=x, log_density=-(x**2) / 2)
    assert fp.lsi(fp.load_table(tmp_path / "t.npz")).poincare == pytest.approx(1, abs=1e-5)


def test_the_numbers_that_pandas_heads_columns_with_are_no_sample(tmp_path):
    rows, path = rows_of({"0": X, "1": Y}), tmp_path / "s.csv"
    path.write_text(text(indexed(rows, "")))
    assert read_samples(path, ["a", "b"]).T.tolist() == [X.tolist(), Y.tolist()]
    path.write_text(text(rows))
    with pytest.raises(fp.InputError, match="could be a point, or the header"):
        read_samples(path, ["a", "b"])


def test_an_index_is_no_variable(tmp_path):
    (tmp_path / "s.csv").write_text(text(indexed(rows_of({"u": X}), "")))
    with pytest.raises(fp.InputError, match="a column for each"):
        read_samples(tmp_path / "s.csv", ["a", "b"])


def load(folder, path, encoding="utf-8", labels=("0", "1")):
    (folder / "data").mkdir()
    for name in ("train", "points"):
        (folder / f"data/{name}.csv").write_text("x,y\n0.5,{}\n2,{}\n".format(*labels))
    lines = ['variables = ["w"]', "temperature = 1", "[network]", 'neuron = "w * x"']
    lines += ['loss = "logistic"', 'target = "y"', f"data = {path}", "[initial]"]
    lines += [f"samples = {path}".replace("train", "start").replace("points", "start")]
    (folder / "data/start.csv").write_text("w\n0.25\n")
    (folder / "case.toml").write_bytes("\r\n".join(lines).encode(encoding))
    return fp.load_case(folder / "case.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("path", ['"data/train.csv"', r"'data\train.csv'", r'".\\data\\train.csv"'])
def test_a_case_from_windows(tmp_path, path, encoding):
    case = load(tmp_path, path, encoding)
    assert (case.network.inputs.tolist(), case.initial.points.tolist()) == ([[0.5], [2]], [[0.25]])


@pytest.mark.parametrize("labels", [("0", "1"), ("0.0", "1.0"), ("-1", "+1")])
def test_labels(tmp_path, labels):
    assert load(tmp_path, '"data/train.csv"', labels=labels).network.targets.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("path", "encoding", "cause"),
    [
        (r'"data\points.csv"', "utf-8", "backslash"),
        (r'"C:\Users\me\train.csv"', "utf-8", "backslash"),
        (r"'C:\Users\me\train.csv'", "utf-8", "Windows drive"),
        ('"data/train.csv"', "utf-16", "UTF-16"),
        ('"data/train.csv"', "utf-16-le", "UTF-16"),
    ],
)
def test_a_doubtful_case_from_windows_names_its_cause(tmp_path, path, encoding, cause):
    with pytest.raises(fp.InputError, match=cause):
        load(tmp_path, path, encoding)


def test_a_backslash_that_made_a_tab_is_named(cases):
    with pytest.raises(fp.InputError, match="backslash"):
        fp.load_case(cases / "tanh_network_1d.toml", {"network.data": "data\train.csv"})
