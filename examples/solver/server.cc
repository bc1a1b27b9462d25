// Publishes one of Eigen's solvers as `solver`.
//
//   objwire call solver factor '[[2, 0], [0, 4]]'
//   objwire call solver solve '[2, 2]'
#include <objwire/eigen.h>
#include <objwire/objwire.h>

#include <Eigen/LU>

using Solver = Eigen::FullPivLU<Eigen::MatrixXd>;

// Eigen leaves the checking of sizes to its caller.
void Factor(Solver& solver, const Eigen::MatrixXd& a) {
  if (a.size() == 0) throw std::invalid_argument("a is empty");
  solver.compute(a);
}

Eigen::VectorXd Solve(const Solver& solver, const Eigen::VectorXd& b) {
  if (b.size() != solver.rows())
    throw std::invalid_argument("b needs one number for each row of a");
  return solver.solve(b);
}

const objwire::Class kSolver = objwire::Define<Solver>("Solver")
                                   .Method("factor:", Factor, {"a"})
                                   .Method("solve:", Solve, {"b"})
                                   .Method("rank", &Solver::rank);

int main() {
  auto node = objwire::Node::Connect();
  auto publication = node.Publish("solver", objwire::New<Solver>(Eigen::MatrixXd::Identity(1, 1)));
  objwire::WaitForTermination();
}
