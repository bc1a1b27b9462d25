// Turns whatever a method throws into an Error.
#include <cxxabi.h>

#include <mutex>
#include <system_error>

#include "objwire/runtime/type_of.h"

namespace objwire {
namespace {

using internal::DeclaredException;

struct Declarations {
  std::mutex mutex;
  std::vector<DeclaredException> all;
};

Declarations& AllDeclarations() {
  static auto* const declarations = new Declarations;
  return *declarations;
}

// The declaration of the exception being handled, or else that of a base class.
std::optional<std::pair<const Type*, const void*>> FindDeclared(const std::type_info& thrown) {
  const std::lock_guard lock(AllDeclarations().mutex);
  for (const bool exactly : {true, false}) {
    for (const DeclaredException& declared : AllDeclarations().all) {
      if ((*declared.identity == thrown) != exactly) continue;
      if (const void* caught = declared.catch_current()) return std::pair(&declared.type(), caught);
    }
  }
  return std::nullopt;
}

// `standard` is null for an exception that is no std::exception.
Error DescribeCurrent(const std::exception* standard) {
  const std::type_info* thrown = abi::__cxa_current_exception_type();
  if (thrown == nullptr) return Error::Raised("an exception from another language");
  const std::string name = internal::Demangle(*thrown);
  if (const auto declared = FindDeclared(*thrown)) {
    const auto [type, exception] = *declared;
    const std::string label = internal::LabelOf(*type);
    const bool has_text =
        standard != nullptr && std::string_view(standard->what()) != "std::exception";
    Error error = Error::Raised(has_text ? standard->what() : label);
    try {
      return std::move(error).WithException(label, Box(*type, exception));
    } catch (const Error& misfit) {
      return Error::Raised(error.message() + " (its fields cannot travel: " + misfit.message() +
                           ")")
          .WithException(label, {});
    }
  }
  if (const auto* system = dynamic_cast<const std::system_error*>(standard)) {
    const std::error_code& code = system->code();
    return Error::Raised(system->what(), code.value())
        .WithException(name,
                       Value::Map{{"category", code.category().name()}, {"code", code.value()}});
  }
  return Error::Raised(standard != nullptr ? standard->what() : "an exception of type " + name)
      .WithException(name, {});
}

}  // namespace

struct Error::Exception {
  std::string type;
  Value fields;
};

Error Error::Current() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& exception) {
    return DescribeCurrent(&exception);
  } catch (const abi::__forced_unwind&) {
    throw;  // pthread_exit must be allowed to finish.
  } catch (...) {
    return DescribeCurrent(nullptr);
  }
}

std::string_view Error::exception_type() const {
  return exception_ != nullptr ? std::string_view(exception_->type) : std::string_view();
}

const Value& Error::exception_fields() const {
  static const Value& nil = *new Value;
  return exception_ != nullptr ? exception_->fields : nil;
}

Error Error::WithException(std::string type, Value fields) && {
  exception_ = std::make_shared<Exception>(std::move(type), std::move(fields));
  return std::move(*this);
}

namespace internal {

bool DeclareException(const DeclaredException& declared) {
  const std::lock_guard lock(AllDeclarations().mutex);
  AllDeclarations().all.push_back(declared);
  return true;
}

bool UnboxException(const Error& error, const Type& type, void* exception) {
  return error.exception_type() == LabelOf(type) &&
         Try([&] { Unbox(error.exception_fields(), type, exception); }).ok();
}

void ThrowStatus(const char* type, std::string message, std::int64_t code) {
  throw Error::Raised(std::move(message), code).WithException(type, {});
}

}  // namespace internal
}  // namespace objwire
