// A pointer to something that keeps its own count, through `Retain()` and `Release()`.
#pragma once

#include <concepts>
#include <utility>

namespace objwire::internal {

template <class T>
class Counted {
 public:
  Counted() = default;
  explicit Counted(T* pointer) : pointer_(pointer) {
    if (pointer_ != nullptr) pointer_->Retain();
  }
  Counted(const Counted& other) : Counted(other.pointer_) {}
  Counted(Counted&& other) noexcept : pointer_(other.Leak()) {}
  template <std::derived_from<T> Derived>
  Counted(Counted<Derived> other) : pointer_(other.Leak()) {}
  Counted& operator=(Counted other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }
  ~Counted() {
    if (pointer_ != nullptr) pointer_->Release();
  }

  // Takes over a count that the caller holds, and gives one up.
  static Counted Adopt(T* pointer) {
    Counted counted;
    counted.pointer_ = pointer;
    return counted;
  }
  T* Leak() { return std::exchange(pointer_, nullptr); }

  T* get() const { return pointer_; }
  T* operator->() const { return pointer_; }
  T& operator*() const { return *pointer_; }
  explicit operator bool() const { return pointer_ != nullptr; }
  friend bool operator==(const Counted&, const Counted&) = default;

 private:
  T* pointer_ = nullptr;
};

}  // namespace objwire::internal
