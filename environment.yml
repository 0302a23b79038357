name: fp-solver
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - fenics-dolfinx=0.11
  - mpich
  - petsc=*=real*
  - petsc4py
  - libblas=*=*openblas  # the default pairs BLIS with reference LAPACK, which is 2 to 5 times slower
  - numba
  - numpy>=2
  - scipy
  - h5py
  - joblib
  - matplotlib-base
  - meshio
  - mpi4py
  - mpmath
  - pillow
  - psutil
  - rich
  - threadpoolctl
  # Optional: for to_dataframe and to_xarray
  - pandas
  - xarray
  # To build and test
  - pip
  - setuptools>=77
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
