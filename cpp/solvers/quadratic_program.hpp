// Minimises a convex quadratic over the simplex or the non-negative orthant, by active sets.
#pragma once

#include <vector>

#include "runtime/buffer.hpp"
#include "runtime/matrix.hpp"

namespace priorshift {

// Holds working memory only: one object serves any number of problems of its size, in turn.
class QuadraticProgram {
 public:
  enum class Domain { simplex, orthant };

  QuadraticProgram(int size, Domain domain);

  // Overwrites x with the minimiser of g.d + d'Hd / 2, where d = x - origin. Only the `candidates`
  // may be positive, and the origin is zero elsewhere; a null origin is zero everywhere. H is
  // (size, size), symmetric, and read only among the candidates.
  // Returns false if H is not positive definite on a face that the search visits.
  bool minimize(const Matrix& hessian, const double* gradient, const double* origin,
                const std::vector<int>& candidates, double* x);

  // Whether H has no direction of (nearly) zero curvature among these coordinates.
  bool is_strictly_convex(const Matrix& hessian, const std::vector<int>& coordinates);

  // The last call's smallest Cholesky pivot, relative to its diagonal entry; 0 if it failed.
  double least_pivot() const { return least_pivot_; }

 private:
  const double* upper(int row) const { return upper_.data() + std::size_t(row) * stride_; }
  bool factor();
  bool minimize_on_face();
  bool move_toward_face_minimum(double* x);
  int most_violated(const double* x);
  template <class Predicate>
  void release_if(Predicate predicate);

  const int size_;
  const Domain domain_;

  const Matrix* hessian_ = nullptr;
  const double* gradient_ = nullptr;
  const double* origin_ = nullptr;

  // The face: the coordinates that may be positive, and the candidates held at zero.
  std::vector<int> free_, held_;
  // The Cholesky factor of H on the face. A change of face keeps its first n_factored_ columns.
  Buffer<double> upper_;
  const int stride_;
  Vector reciprocals_;
  int n_factored_ = 0;
  double least_pivot_ = 1;
  double multiplier_ = 0;  // of the constraint on the sum
  Vector face_minimum_, ones_, step_, zeros_;
};

}  // namespace priorshift
