import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fp_solver import InputError
from fp_solver.io.data import read_network_data, read_samples

X, Y = [0.5, -1.25, 2.0], [1.0, 0.0, -0.75]


def read(folder, content, neuron="w * x"):
    path = folder / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    inputs, targets = read_network_data(path, neuron, "y", ["w"], {})
    return {name: column.tolist() for name, column in inputs.items()}, targets.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n0.5,1\n-1.25,0\n2,-0.75",
        "\ufeffx,y\r\n0.5,1\r\n-1.25,0\r\n2,-0.75\r\n",
        "x;y\n0,5;1\n-1,25;0\n2;-0,75\n",
        "sep=;\nx;y\n0,5;1\n-1,25;0\n2;-0,75\n;\n",
        "x\ty\n0.5\t1\n-1.25\t0\n2\t-0.75\n",
        "# x y\n 0.5   1\n-1.25  0\n 2    -0.75\n",
        "# x,y\n0.5,1\n# a remark\n-1.25,0\n2,-0.75\n",
        "x,y\n0.5,TRUE\n#7,7\n-1.25,FALSE\n2,-0.75\n",
        "id,x,y\n1,0.5,1\n# 2,7,7\n3,-1.25,0\n4,2,-0.75\n",
        " X , Y \n\n0.5 , 1\n,\n-1.25 , 0\n2 , −0.75\n\n",
        "Run 3, 2024\n\nx,y\n0.5,1\n-1.25,0\n2,-0.75\n",
        ',y,note,x\n0,1,first,0.5\n1,0,,-1.25\n2,-0.75,"a; b, c",2\n',
        '"x","y"\n"0,5","1"\n"-1,25","0"\n"2","-0,75"\n',
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, text):
    assert read(tmp_path, text) == ({"x": X}, Y)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,z\n1,2\n", "'y'.* missing.*: x, z"),
        ("u,y\n1,2\n", "unknown symbol 'x'.*: u, y"),
        ("1,2\n3,4\n", "add a header"),
        ("x,y\n1,2\n3,nan\n", "line 3, column 'y'"),
        ("x,y\n1,2\n,4\n", "line 3, column 'x'.*empty"),
        ("x,y\n1,2\n#N/A,4\n", "line 3"),
        ("x,y\n1,5,2,5\n", "semicolons"),
        ('x,y\n"1,234",2\n', "thousands"),
        ("x,x,y\n1,2,3\n", "two columns"),
        ("id,x,y\n1,2,3\nTotal,2,3\n", "totals"),
        ("id,x,y\n1,2,3\n#2,4,5\n", "line 3.*label"),
        ("id,x,y\n#1,2,3\n#2,4,5\n", "line 2.*label"),
        ("x,y\n", "no rows"),
        ("", "no rows"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_doubtful_file_names_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


@given(
    st.lists(st.tuples(*[st.floats(-1e30, 1e30)] * 2), min_size=1, max_size=6),
    st.sampled_from(",;\t |"),
)
def test_numbers_survive_any_separator(tmp_path_factory, rows, separator):
    text = "\n".join(separator.join(map(str, row)) for row in [("x", "y"), *rows])
    x, y = map(list, zip(*rows, strict=True))
    assert read(tmp_path_factory.mktemp("data"), text) == ({"x": x}, y)


def test_a_matrix_in_an_archive_gives_numbered_columns(tmp_path):
    np.savez(tmp_path / "data.npz", X=np.float32([X, Y]).T, y=np.array(Y)[:, None])
    inputs, targets = read_network_data(tmp_path / "data.npz", "w * x1 + x2", "y", ["w"], {})
    assert [inputs["x1"].tolist(), inputs["x2"].tolist(), targets.tolist()] == [X, Y, Y]


def test_an_archive_of_objects_is_not_unpickled(tmp_path):
    np.savez(tmp_path / "data.npz", x=np.array([{}], dtype=object), y=[1.0])
    with pytest.raises(InputError, match="plain numbers"):
        read_network_data(tmp_path / "data.npz", "w * x", "y", ["w"], {})


def test_samples_are_read_by_name_or_in_order(tmp_path):
    points = np.column_stack([X, Y])
    np.save(tmp_path / "a.npy", points)
    np.savez(tmp_path / "b.npz", b=Y, a=X)
    np.savetxt(tmp_path / "c.txt", points)
    np.savetxt(tmp_path / "d.csv", points[:, ::-1], delimiter=",", header="B,A")
    for path in tmp_path.iterdir():
        assert read_samples(path, ["a", "b"]).tolist() == points.tolist()
    with pytest.raises(InputError, match="a column for each"):
        read_samples(tmp_path / "a.npy", ["a", "b", "c"])
