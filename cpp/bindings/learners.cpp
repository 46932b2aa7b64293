// The structural SVM and the quantification trees: check shapes, release the GIL, call.
#include <pybind11/functional.h>

#include <algorithm>
#include <functional>

#include "bindings/bindings.hpp"
#include "learners/svm.hpp"
#include "learners/tree.hpp"

namespace priorshift {
namespace {

using namespace pybind11::literals;
using Int32s = Array<std::int32_t>;
using Int64s = Array<std::int64_t>;

// Checked Features that keep their arrays alive.
class HeldFeatures : public Features {
 public:
  explicit HeldFeatures(const py::array& matrix) : Features{}, arrays_(py::make_tuple(matrix)) {
    const bool is_float32 = matrix.dtype().equal(py::dtype::of<float>());
    require(is_float32 || matrix.dtype().equal(py::dtype::of<double>()), "expected floats");
    require(matrix.ndim() == 2, "expected a matrix");
    set_shape(matrix.shape(0), matrix.shape(1));
    dense.data = static_cast<const char*>(matrix.data());
    dense.row_stride = matrix.strides(0);
    dense.col_stride = matrix.strides(1);
    dense.is_float32 = is_float32;
  }

  HeldFeatures(const Int64s& indptr, const Int32s& indices, const Array<double>& data,
               py::ssize_t width)
      : Features{{}, indptr.data(), indices.data(), data.data()},
        arrays_(py::make_tuple(indptr, indices, data)) {
    set_shape(indptr.size() - 1, width);
    require(starts[0] == 0 && std::is_sorted(starts, starts + indptr.size()) &&
                starts[n_rows()] <= std::min(indices.size(), data.size()),
            "the sparse matrix is malformed: its indptr does not fit its entries");
    for (std::size_t row = 0; row < n_rows(); ++row) {
      int last = -1;
      bool rising = true;
      for_row(row, [&](int column, double) { rising &= std::exchange(last, column) < column; });
      require(rising && last < width, "the sparse matrix is malformed: an index is out of place");
    }
  }

 private:
  void set_shape(py::ssize_t height, py::ssize_t width) {
    require(height >= 0 && width > 0 && width < INT_MAX, "expected a matrix with columns");
    dense.n_rows = height;
    dense.n_cols = int(width);
  }

  py::tuple arrays_;
};

const std::int32_t* checked_labels(const Int32s& labels, const Features& features, int n_classes) {
  require(std::size_t(labels.size()) == features.n_rows() && labels.size() < INT_MAX / 2,
          "expected one label for each row, and fewer than 2**30");
  require(std::all_of(labels.data(), labels.data() + labels.size(),
                      [&](int label) { return label >= 0 && label < n_classes; }),
          "a label is out of range");
  return labels.data();
}

std::vector<Sample> checked_samples(const std::vector<Int64s>& arrays, const Features& features) {
  std::vector<Sample> samples;
  for (const Int64s& array : arrays) {
    const std::int64_t *first = array.data(), *last = first + array.size();
    require(first != last && *first >= 0 && std::size_t(last[-1]) < features.n_rows() &&
                std::adjacent_find(first, last, std::greater_equal<>()) == last,
            "a sample must hold distinct rows, in rising order");
    samples.emplace_back(first, last);
  }
  return samples;
}

// Returns (weights, intercept, n_cuts, converged) for each sample.
py::list train_svms(const HeldFeatures& features, const Int32s& labels,
                    const std::vector<Int64s>& rows, const SvmSettings& settings,
                    const Report& report) {
  const std::int32_t* codes = checked_labels(labels, features, 2);
  const std::vector<Sample> samples = checked_samples(rows, features);
  std::vector<Hyperplane> planes(samples.size());
  without_gil([&](const Context& context) {
    run_long_tasks(planes.size(), context, report, [&](std::size_t k, const Checkpoint& check) {
      planes[k] = train_svm(features, codes, samples[k], settings, check);
    });
  });
  py::list result;
  for (const auto& [weights, intercept, n_cuts, converged] : planes) {
    const Array<double> array(weights.size(), weights.data());
    result.append(py::make_tuple(array, intercept, n_cuts, converged));
  }
  return result;
}

Array<double> scores(const HeldFeatures& features, const Array<double>& weights, double intercept) {
  require(weights.size() == features.n_cols(), "expected one weight for each column");
  Array<double> result(features.n_rows());
  double* out = result.mutable_data();
  without_gil([&](const Context& context) {
    score_rows(features, weights.data(), intercept, context, out);
  });
  return result;
}

// Returns (features, thresholds, targets).
py::tuple as_arrays(const Tree& tree) {
  Int32s features(tree.size()), targets(tree.size());
  Array<double> thresholds(tree.size());
  for (std::size_t k = 0; k < tree.size(); ++k) {
    features.mutable_data()[k] = tree[k].feature;
    thresholds.mutable_data()[k] = tree[k].threshold;
    targets.mutable_data()[k] = tree[k].target;
  }
  return py::make_tuple(features, thresholds, targets);
}

// Each job is a tree: the number of its sample, and its seed.
py::list grow_trees(const HeldFeatures& features, const Int32s& labels, int n_classes,
                    const std::vector<Int64s>& rows,
                    const std::vector<std::pair<std::size_t, std::uint64_t>>& jobs,
                    const TreeSettings& settings, const Report& report) {
  const std::int32_t* codes = checked_labels(labels, features, n_classes);
  const std::vector<Sample> samples = checked_samples(rows, features);
  std::vector<Tree> trees(jobs.size());
  without_gil([&](const Context& context) {
    const TrainingSet training(features, codes, n_classes, context);
    run_long_tasks(jobs.size(), context, report, [&](std::size_t k, const Checkpoint& check) {
      trees[k] = grow_tree(training, samples.at(jobs[k].first), settings, jobs[k].second, check);
    });
  });
  py::list result;
  for (Tree& tree : trees) result.append(as_arrays(std::exchange(tree, {})));
  return result;
}

Forest make_forest(const Int32s& features, const Array<double>& thresholds, const Int32s& targets,
                   const std::vector<int>& starts, int n_features, int n_classes) {
  require(features.size() == thresholds.size() && features.size() == targets.size() &&
              features.size() < INT_MAX,
          "the arrays of nodes differ in length");
  require_runs(starts, int(features.size()));
  std::vector<Tree> trees(starts.size() - 1);
  for (std::size_t t = 0; t < trees.size(); ++t) {
    trees[t].reserve(starts[t + 1] - starts[t]);
    for (int k = starts[t]; k < starts[t + 1]; ++k) {
      trees[t].push_back({thresholds.data()[k], features.data()[k], targets.data()[k]});
    }
  }
  return Forest(std::move(trees), n_features, n_classes);
}

template <class T>
Array<T> walk(const Forest& forest,
              void (Forest::*method)(const Features&, const Context&, T*) const,
              const Features& features, int width) {
  Array<T> result({py::ssize_t(features.n_rows()), py::ssize_t(width)});
  T* out = result.mutable_data();
  without_gil([&](const Context& context) { (forest.*method)(features, context, out); });
  return result;
}

void bind_svm(py::module_& module) {
  py::enum_<SvmLoss>(module, "SvmLoss")
      .value("kld", SvmLoss::kld)
      .value("nkld", SvmLoss::nkld)
      .value("q", SvmLoss::q)
      .value("ae", SvmLoss::ae)
      .value("rae", SvmLoss::rae);
  py::class_<SvmSettings>(module, "SvmSettings")
      .def(py::init<SvmLoss, double, double, double, int, Vector, Vector, bool>(), "loss"_a,
           "beta"_a, "C"_a, "tolerance"_a, "max_cuts"_a, "center"_a, "gain"_a, "has_intercept"_a);
  module.def("train_svms", train_svms, "features"_a, "labels"_a, "samples"_a, "settings"_a,
             "report"_a);
  module.def("scores", scores, "features"_a, "weights"_a, "intercept"_a);
  module.def(
      "most_violated",
      [](SvmLoss loss, double beta, const Vector& positives, const Vector& negatives) {
        const auto [i, j, value, violation] = most_violated(loss, beta, positives, negatives);
        return py::make_tuple(i, j, value, violation);
      },
      "loss"_a, "beta"_a, "positives"_a, "negatives"_a);
}

void bind_trees(py::module_& module) {
  py::enum_<Criterion>(module, "Criterion")
      .value("balance", Criterion::balance)
      .value("kld", Criterion::kld)
      .value("error_balance", Criterion::error_balance);
  py::enum_<Stop>(module, "Stop")
      .value("no_gain", Stop::no_gain)
      .value("no_improvement", Stop::no_improvement)
      .value("pure", Stop::pure);
  py::class_<TreeSettings>(module, "TreeSettings")
      .def(py::init<Criterion, bool, Stop, std::int64_t, std::int64_t, int, double>(),
           "criterion"_a, "squared"_a, "stop"_a, "max_depth"_a, "min_leaf_size"_a, "max_features"_a,
           "row_fraction"_a);
  module.def("grow_trees", grow_trees, "features"_a, "labels"_a, "n_classes"_a, "samples"_a,
             "jobs"_a, "settings"_a, "report"_a);
  py::class_<Forest>(module, "Forest")
      .def(py::init(&make_forest), "features"_a, "thresholds"_a, "targets"_a, "starts"_a,
           "n_features"_a, "n_classes"_a)
      .def("votes",
           [](const Forest& forest, const HeldFeatures& features) {
             return walk(forest, &Forest::votes, features, forest.n_trees());
           })
      .def("vote_shares", [](const Forest& forest, const HeldFeatures& features) {
        return walk(forest, &Forest::vote_shares, features, forest.n_classes());
      });
}

}  // namespace

void bind_learners(py::module_ module) {
  py::class_<HeldFeatures>(module, "Features")
      .def(py::init<const py::array&>(), "matrix"_a)
      .def(py::init<const Int64s&, const Int32s&, const Array<double>&, py::ssize_t>(), "indptr"_a,
           "indices"_a, "data"_a, "n_cols"_a);
  bind_svm(module);
  bind_trees(module);
}

}  // namespace priorshift
