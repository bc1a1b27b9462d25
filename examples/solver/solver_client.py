"""Solves a system of equations with the solver that solver_server publishes."""

import objwire

with objwire.connect() as node:
    solver = node.wait_for("solver")
    solver.factor([[2, 1], [0, 4]])  # Or an ndarray of float64.
    print(solver.rank(), solver.solve([4, 8]).tolist())
