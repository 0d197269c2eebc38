"""Many processes, on MPI and PETSc. Importing this loads neither. Only `petsc` is public."""
