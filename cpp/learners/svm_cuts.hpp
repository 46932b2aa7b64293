// The cutting planes that a structural SVM has found so far, and the best weights under them.
#pragma once

#include <vector>

#include "runtime/matrix.hpp"

namespace priorshift {

// Minimises |w|^2 / 2 + C xi, subject to w.g >= loss - xi for each cut, and to xi >= 0.
class CuttingPlanes {
 public:
  CuttingPlanes(int n_weights, double C);

  // Adds a cut, and solves again from the last answer, until xi is right to within `tolerance`.
  void add(Vector g, double loss, double tolerance);

  const Vector& weights() const { return weights_; }
  // The xi of the dual solution. It equals the cuts' largest violation at the optimum and is lower
  // elsewhere, so a test of convergence against it cannot pass because the dual was solved badly.
  double slack() const { return slack_; }

 private:
  struct Cut {
    Vector g;
    double loss;
    Vector products;  // C times its product with each cut's g
    int idle_rounds;
  };

  void solve_dual(double tolerance);
  void drop_idle_cuts();

  const double C_;
  // Cut 0 is xi >= 0, so the dual variables, divided by C, lie on the simplex.
  std::vector<Cut> cuts_;
  Vector shares_, weights_;
  double slack_ = 0;
};

}  // namespace priorshift
