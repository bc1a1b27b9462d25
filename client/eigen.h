// Lets Eigen's matrices and arrays travel, as an objwire::Array. One that is a vector by its type
// has one dimension, and any other has two. Include it before the first use, in every file.
#pragma once

#include <Eigen/Core>

#include "objwire/runtime/runtime.h"

template <class Matrix>
  requires std::is_base_of_v<Eigen::PlainObjectBase<Matrix>, Matrix> &&
           std::is_same_v<typename Matrix::PlainObject, Matrix>
struct objwire::Conversion<Matrix> {
  using Scalar = typename Matrix::Scalar;
  using Rows = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  template <class Expression>
  static Array<Scalar> ToWire(const Expression& matrix) {
    const auto rows = static_cast<std::size_t>(matrix.rows());
    const auto columns = static_cast<std::size_t>(matrix.cols());
    Array<Scalar> array = Array<Scalar>::For(
        {}, Matrix::IsVectorAtCompileTime ? Extents{rows * columns} : Extents{rows, columns});
    Eigen::Map<Rows>(array.mutable_data(), matrix.rows(), matrix.cols()) = matrix.matrix();
    return array;
  }

  static Matrix FromWire(const Array<Scalar>& array) {
    const Extents& shape = array.shape();
    const bool is_vector = shape.size() == 1 && Matrix::IsVectorAtCompileTime;
    if (shape.size() != 2 && !is_vector) throw Misfit(array);
    const auto length = static_cast<Eigen::Index>(shape.front());
    const bool is_row = is_vector && Matrix::RowsAtCompileTime == 1;
    const Eigen::Index rows = is_row ? 1 : length;
    const Eigen::Index columns = is_row      ? length
                                 : is_vector ? 1
                                             : static_cast<Eigen::Index>(shape.back());
    if (!Allows(rows, Matrix::RowsAtCompileTime, Matrix::MaxRowsAtCompileTime) ||
        !Allows(columns, Matrix::ColsAtCompileTime, Matrix::MaxColsAtCompileTime))
      throw Misfit(array);
    Matrix matrix;
    matrix.resize(rows, columns);
    if (!array.empty()) matrix.matrix() = Eigen::Map<const Rows>(array.data(), rows, columns);
    return matrix;
  }

 private:
  static bool Allows(Eigen::Index size, int fixed, int most) {
    return size >= 0 && (fixed == Eigen::Dynamic || size == fixed) &&
           (most == Eigen::Dynamic || size <= most);
  }
  static Error Misfit(const AnyArray& array) {
    const auto size = [](int fixed) {
      return fixed == Eigen::Dynamic ? "n" : std::to_string(fixed);
    };
    return {Code::kBadArguments, ToString(array) + " does not fit " +
                                     size(Matrix::RowsAtCompileTime) + " by " +
                                     size(Matrix::ColsAtCompileTime)};
  }
};

template <class Matrix, int kOptions, class Stride>
struct objwire::Conversion<Eigen::Ref<const Matrix, kOptions, Stride>> : Conversion<Matrix> {
  static constexpr bool kIsView = true;
};
