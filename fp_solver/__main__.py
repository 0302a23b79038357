"""`python -m fp_solver` is `fp-solver`."""

import sys

from fp_solver.cli.main import main

sys.exit(main())
