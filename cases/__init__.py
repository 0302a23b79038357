"""The bundled cases, installed as `fp_solver.cases`."""
