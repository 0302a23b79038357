"""Columns of numbers from CSV and its relatives, as people and spreadsheets write them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import dropwhile, islice, takewhile
from pathlib import Path

import numpy as np

from fp_solver.errors import InputError
from fp_solver.io.files import read_text
from fp_solver.model.arrays import Array

MOST_BYTES = 300e6
SEPARATORS = ("\t", ";", "|", ",", " ")
HEADER_WITHIN = 100  # rows that are not blank
SUMMARIES = {"total", "totals", "sum", "mean", "average"}
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # 1,234 is a thousand to some
GROUPED_BY_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")  # and so is 1.234
INDEX = re.compile(r"|Unnamed: [\d.]+|index|level_\d|\.\.\.1")  # as pandas and R head row labels
TRUTHS = {"TRUE": 1.0, "True": 1.0, "true": 1.0, "FALSE": 0.0, "False": 0.0, "false": 0.0}
ABSENT = ("", "nan", "-nan", "na")

type Row = tuple[int, list[str]]  # its line number and its cells


class DelimitedTable(Mapping[str, Array]):
    """The header is the row that names the `wanted` columns. A column is checked when read.

    A file of bare numbers has no `names`. `in_order` reads by position.
    """

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        self._path, self._lines = path, read_text(path, MOST_BYTES).split("\n")
        self._separator = self._find_separator()
        rows = list(self._split(self._separator))
        header_line, self.names = _find_header(rows[:HEADER_WITHIN], wanted)
        self._rows = [row for row in rows if row[0] > header_line and _is_content(row[1])]
        if self.names and folded(self.names[0]) not in map(folded, wanted):
            self._check_comments(row for row in rows if row[0] > header_line)
        if not self._rows:
            raise InputError(f"{path} has no rows of numbers. Give a header, then a row a point.")
        self.width = len(self.names) or len(self._rows[0][1])
        if self._has_unheaded_index():
            self.names, self.width = ["", *self.names], self.width + 1
        self._check_rows()

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.names if name)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> Array:
        return self.column(self.place(name))

    def place(self, name: str) -> int:
        if self.names.count(name) > 1:
            raise InputError(f"{self._path} has two columns named '{name}'. Rename one.")
        return self.names.index(name)

    def has_numbers(self, name: str) -> bool:
        index = self.names.index(name)
        return any(index < len(row) and _is_number(row[index]) for _, row in self._rows)

    def in_order(self, count: int) -> Array | None:
        """The columns after any index, side by side, if there are that many."""
        first = len(list(takewhile(INDEX.fullmatch, self.names)))
        if self.width - first != count:
            return None
        number, cells = self._rows[0]
        if not self.names and cells == [str(k) for k in range(count)]:
            raise InputError(
                f"{self._path}, line {number}: '{','.join(cells)}' could be a point, or the header "
                "that pandas gives to unnamed columns. Head the columns with the variables' names."
            )
        return np.column_stack([self.column(k) for k in range(first, self.width)])

    def column(self, index: int, allow_absent: bool = False) -> Array:
        """With `allow_absent`, a cell that is empty, NaN or NA gives NaN."""
        label = f"column '{self.names[index]}'" if self.names else f"column {index + 1}"
        cells = [row[index] if index < len(row) else "" for _, row in self._rows]
        self._check_marks(cells, label)
        values = np.array([TRUTHS[cell] if cell in TRUTHS else _number(cell) for cell in cells])
        bad = np.flatnonzero(~np.isfinite(values)).tolist()
        if bad := [k for k in bad if not (allow_absent and cells[k].casefold() in ABSENT)]:
            found = f"'{cells[bad[0]][:40]}'" if cells[bad[0]] else "an empty cell (NaN)"
            raise InputError(
                f"{self._path}, line {self._rows[bad[0]][0]}, {label}: {found} is not a finite "
                "number. NaN and missing values can't be used: fill it in or remove the row."
            )
        return values

    def _check_marks(self, cells: list[str], label: str) -> None:
        with_comma, with_point = ([cell for cell in cells if mark in cell] for mark in ",.")
        grouped = self._separator != ";" and all(map(GROUPED.fullmatch, with_comma))
        if with_comma and (grouped or with_point):
            doubt = f"comma in '{with_comma[0]}'"
        elif with_point and all(map(GROUPED_BY_POINT.fullmatch, with_point)) and self._has_commas():
            doubt = f"point in '{with_point[0]}', in a file with decimal commas,"
        else:
            return
        raise InputError(
            f"{self._path}, {label}: the {doubt} could be a decimal mark or separate thousands. "
            "Write all the numbers with a decimal point alone."
        )

    def _has_commas(self) -> bool:
        return any("," in cell and _is_number(cell) for _, row in self._rows for cell in row)

    def _has_unheaded_index(self) -> bool:
        """R's write.table gives the row numbers no cell in the header."""
        if not all(len(row) == self.width + 1 and row[0].isdecimal() for _, row in self._rows):
            return False
        if not any(row[-1] for _, row in self._rows):
            return False
        labels = [row[0] for _, row in self._rows]
        counted = any(labels == [str(k + first) for k in range(len(labels))] for first in (0, 1))
        lines = (self._lines[number - 1] for number, _ in self._rows)
        quoted_alone = all(line.startswith('"') and not line.endswith('"') for line in lines)
        # Between commas, the further cell of 1,5,2 may come from a decimal comma.
        return quoted_alone or (counted and self._separator != ",")

    def _find_separator(self) -> str:
        """The first that parts most of the leading rows into cells, with a number among them."""
        for separator in SEPARATORS:
            rows = [cells for _, cells in islice(self._split(separator), 4 * HEADER_WITHIN)]
            content = list(filter(_is_content, rows))
            if not any(_is_number(cell) for cells in content for cell in cells):
                content = rows  # whose labels may all begin with #
            parted = [len(cells) > 1 and any(map(_is_number, cells)) for cells in content]
            if sum(parted[len(parted) // 2 :]) > len(parted) / 4:
                return separator
        return ";"

    def _split(self, separator: str) -> Iterator[Row]:
        lines = (
            line.replace("# ", "#").strip(" " if separator == " " else "") for line in self._lines
        )
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise InputError(
                f"{self._path}, line {reader.line_num}: {error}. Check its quotes."
            ) from None

    def _check_comments(self, rows: Iterable[Row]) -> None:
        """A first column that is not read may hold labels, such as #2."""
        for number, cells in rows:
            line = self._lines[number - 1].lstrip(' "')
            full = len(cells) == len(self.names) and any(map(_is_number, cells[1:]))
            if full and not _is_content(cells) and not line.startswith("# "):
                raise InputError(
                    f"{self._path}, line {number}: '{cells[0][:40]}' could be a row's label, or "
                    "begin a comment. Remove the # to keep the row, or put a space after it."
                )

    def _check_rows(self) -> None:
        for number, cells in self._rows:
            if any(cells[self.width :]) or (len(cells) < self.width and self._separator == " "):
                raise InputError(
                    f"{self._path}, line {number} has {len(cells)} cells, where the table has "
                    f"{self.width} columns. Name every column, and if the numbers have decimal "
                    "commas, separate them with semicolons."
                )
        number, cells = self._rows[-1]
        if any(cell.casefold().rstrip(":") in SUMMARIES for cell in cells):
            raise InputError(f"{self._path}, line {number} is a row of totals. Remove it.")


def as_name(heading: str) -> str:
    """With _ between its words, as in Log_Density."""
    return re.sub(r"(?<=\w)[\s.-]+(?=[^\W\d])|(?<=\w)\s+(?=\d)", "_", heading.strip())


def folded(heading: str) -> str:
    return as_name(heading).casefold()


def _find_header(rows: list[Row], wanted: Sequence[str]) -> Row:
    """The row that names most of `wanted`, or else the last row of words above the numbers."""
    sought = set(map(folded, wanted))
    header: Row = (0, [])
    most, above_numbers = 0, True
    for number, cells in rows:
        names = [cell.lstrip("#") for cell in cells]
        count = len(sought & set(map(folded, names)))
        numeric = _is_content(cells) and any(map(_is_number, cells))
        above_numbers &= not numeric or _is_numbered_header(cells)
        if count > most or (count == most and above_numbers):
            header, most = (number, names), count
    return header


def _is_numbered_header(cells: list[str]) -> bool:
    """What pandas writes above an index and columns that have no names."""
    numbered = list(dropwhile(INDEX.fullmatch, cells))
    return len(numbered) < len(cells) and numbered == [str(k) for k in range(len(numbered))]


def _is_content(cells: list[str]) -> bool:
    """Not a comment. A spreadsheet's #N/A is content, and an error."""
    return not cells[0].startswith("#") or bool(re.fullmatch(r"#[A-Z/0]+[!?]|#N/A", cells[0]))


def _is_number(cell: str) -> bool:
    return not np.isnan(_number(cell))


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan
