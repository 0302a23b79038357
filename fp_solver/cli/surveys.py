"""The tables of `sweep` and `branches`."""

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.cli.printing import print_ending, print_rows, shown
from fp_solver.io.sweep_result import OK, SweepResult, main_columns, main_records

MOST_ROWS, MOST_FAILURES = 40, 5


def print_sweep(result: SweepResult) -> None:
    columns, counted = main_columns(result), result.command == "steady"
    # A point that missed may have stopped early, and the end itself may be swept.
    ends = {main_records(result, row)[0].get("time") for row in result.rows} - {None}
    columns = ["time"] * (len(ends) > 1) + columns
    table = [[*result.over, *["states"] * counted, *columns, "status"]]
    for row in result.rows[:: 1 + (len(result.rows) - 1) // MOST_ROWS]:
        record = main_records(result, row)[0]
        values = [f"{x:.6g}" if isinstance(x := row[key], float) else str(x) for key in result.over]
        values += [str(len(row.get("states", ())))] * counted
        table.append([*values, *(shown(record.get(x), ".8g") for x in columns), row["status"]])
    print_rows(table)
    for row in [row for row in result.rows if row["failure"]][:MOST_FAILURES]:
        print(f"At {result.label(row)}: {row['failure']}")
    remarks = {
        "steady": "The lowest state is shown. ",
        "lsi": "lsi is an upper estimate. ",
        "validate": "",
    }
    print(
        remarks.get(result.command, "The last time is shown. ")
        + f"{sum(row['status'] == OK for row in result.rows)} of {len(result.rows)} points are ok: "
        f"{result.seconds:.2f} s. sweep.csv has them all."
    )


def print_branches(result: BranchesResult) -> None:
    table = [["branch", "lowest", "highest", "points", "stable"]]
    for k, branch in enumerate(result.branches):
        ends = (f"{pick(point['value'] for point in branch):.7g}" for pick in (min, max))
        stable = sum(bool(point["stable"]) for point in branch)
        table.append([str(k), *ends, str(len(branch)), str(stable)])
    print_rows(table)
    table = [["critical value", result.key, "estimated error", "branches"]]
    for site in result.critical:
        value, error = f"{site['value']:.12g}", f"{site['error_estimate']:.1e}"
        table.append([site["kind"], value, error, ", ".join(map(str, site["branches"]))])
    if result.critical:
        print_rows(table)
    else:
        print("No fold, branch point or crossing was found in the range.")
    print_ending(result, "L1")
