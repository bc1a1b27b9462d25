#include "objwire/client/python/convert.h"

#include <algorithm>
#include <array>

#include "objwire/client/input/fitting.h"
#include "objwire/client/python/bulk.h"
#include "objwire/client/python/exposed.h"

namespace objwire::python {
namespace {

constexpr int kDeepest = 100;

py::object Checked(PyObject* made) {
  if (made == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(made);
}

Value Integer(PyObject* number) {
  int overflow = 0;
  const std::int64_t small = PyLong_AsLongLongAndOverflow(number, &overflow);
  if (overflow == 0) return small;
  const std::uint64_t large = PyLong_AsUnsignedLongLong(number);
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  throw Error(Code::kBadArguments, "an integer does not fit 64 bits");
}

// Types may be recursive, so it takes a deep one to have some.
bool HasEnumerators(const Type& type, int depth = 0) {
  return !type.enumerators.empty() || depth == 4 ||
         std::ranges::any_of(type.fields, [depth](const Field& field) {
           return HasEnumerators(*field.type, depth + 1);
         });
}

bool TakesNames(const Type& declared) {
  const Type& type = input::Unwrapped(declared);
  return !type.enumerators.empty() ||
         (type.kind == Kind::kVariant && std::ranges::any_of(type.fields, [](const Field& field) {
            return !field.type->enumerators.empty();
          }));
}

// Null if it is not known. Of a variant, it looks in each alternative too.
const Type* TypeWithin(const Type* declared, const Value& key, std::size_t position) {
  if (declared == nullptr) return nullptr;
  const Type& type = input::Unwrapped(*declared);
  const Type* member = &input::MemberType(type, key, position);
  for (const Field& field : type.kind == Kind::kVariant ? type.fields : std::span<const Field>()) {
    if (member->kind == Kind::kValue) member = &input::MemberType(*field.type, key, position);
  }
  return member->kind != Kind::kValue ? member : nullptr;
}

Value Lower(PyObject* object, int depth, const Type* type) {
  if (object == Py_None) return {};
  if (PyBool_Check(object)) return object == Py_True;
  if (PyLong_Check(object) && (PyLong_CheckExact(object) || type == nullptr || !TakesNames(*type) ||
                               !py::hasattr(object, "_name_")))
    return Integer(object);
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (PyUnicode_Check(object)) {
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(object, &size);
    if (text != nullptr) return std::string(text, size);
    PyErr_Clear();
    throw Error(Code::kBadArguments,
                "a string has a lone surrogate, which UTF-8 cannot hold; send it as bytes");
  }
  if (PyBytes_Check(object)) {
    Bytes bytes;
    internal::AssignBytes(
        bytes, {PyBytes_AS_STRING(object), static_cast<std::size_t>(PyBytes_GET_SIZE(object))});
    return bytes;
  }
  if (PyComplex_Check(object))
    return AnyComplex{PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object)};
  if (depth == kDeepest)
    throw Error(Code::kTooLarge, "the value is nested more than 100 deep, or holds itself");
  // Each item is held while it is converted, as a hook could change its container.
  const auto item = [depth](PyObject* inner, const Type* inner_type) {
    return Lower(py::reinterpret_borrow<py::object>(inner).ptr(), depth + 1, inner_type);
  };
  if (PyList_Check(object) || PyTuple_CheckExact(object)) {
    Value::List list;
    list.reserve(PySequence_Fast_GET_SIZE(object));
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i)
      list.push_back(item(PySequence_Fast_GET_ITEM(object, i),
                          type != nullptr ? TypeWithin(type, {}, i) : nullptr));
    return list;
  }
  if (PyDict_Check(object)) {
    Value::Map map;
    map.reserve(PyDict_GET_SIZE(object));
    const Type* const own = type != nullptr ? &input::Unwrapped(*type) : nullptr;
    const Type* const key_type =
        own != nullptr && own->kind == Kind::kMap ? &own->item().item() : nullptr;
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(object, &position, &key, &value) != 0;) {
      const auto held = py::reinterpret_borrow<py::object>(value);
      auto& entry = map.emplace_back(item(key, key_type), Value());
      entry.second = item(value, TypeWithin(type, entry.first, 0));
    }
    return map;
  }
  if (py::isinstance<Reference>(object)) return py::handle(object).cast<const Reference&>().get();
  if (py::isinstance<ArrayMemory>(object))
    return py::handle(object).cast<const ArrayMemory&>().array;
  if (py::isinstance<StreamReader>(object))
    return Value::From(py::handle(object).cast<const StreamReader&>().stream);
  if (py::isinstance<AnyDuration>(object)) return py::handle(object).cast<AnyDuration>();
  if (py::isinstance<AnyTime>(object)) return py::handle(object).cast<AnyTime>();
  if (Ref exposed = FindExposed(object)) return exposed;
  return item(CallPython(hooks().lower, py::make_tuple(py::handle(object))).ptr(), type);
}

class Converter {
 public:
  py::object Convert(const Value& value, bool as_key = false) {
    if (const auto* integer = value.If<std::int64_t>())
      return Checked(PyLong_FromLongLong(*integer));
    if (const auto* real = value.If<double>()) return Checked(PyFloat_FromDouble(*real));
    if (const auto* text = value.If<std::string>()) return py::str(*text);
    if (const auto* flag = value.If<bool>()) return py::bool_(*flag);
    if (const auto* large = value.If<std::uint64_t>()) return py::int_(*large);
    if (const auto* bytes = value.If<Bytes>())
      return py::bytes(reinterpret_cast<const char*>(bytes->data()), bytes->size());
    if (const auto* items = value.If<Value::List>()) {
      py::list list(items->size());
      for (Py_ssize_t i = 0; const Value& item : *items)
        PyList_SET_ITEM(list.ptr(), i++, Convert(item, as_key).release().ptr());
      return as_key ? py::object(py::tuple(list)) : std::move(list);
    }
    if (const auto* map = value.If<Value::Map>()) return ConvertMap(*map, as_key);
    if (const auto* object = value.If<Ref>()) {
      if (py::object own = ExposedBy(*object)) return own;
      return CallPython(hooks().wrap, py::make_tuple(Reference{*object}));
    }
    if (const auto* array = value.If<AnyArray>()) {
      const bool is_own = !array->block() || array->block()->writable();
      return CallPython(hooks().view, py::make_tuple(ArrayMemory{*array, is_own}));
    }
    if (value.If<AnyStream>() != nullptr)
      return CallPython(hooks().wrap_stream,
                        py::make_tuple(StreamReader{value.As<Stream<Value>>()}));
    if (const auto* number = value.If<AnyComplex>())
      return Checked(PyComplex_FromDoubles(number->real, number->imaginary));
    if (const auto* duration = value.If<AnyDuration>())
      return CallPython(hooks().make_time,
                        py::make_tuple(duration->nanoseconds, duration->fraction, false));
    if (const auto* time = value.If<AnyTime>())
      return CallPython(hooks().make_time, py::make_tuple(time->since_epoch.nanoseconds,
                                                          time->since_epoch.fraction, true));
    return py::none();
  }

 private:
  py::object ConvertMap(const Value::Map& map, bool as_key) {
    py::dict dict;
    for (std::size_t i = 0; i < map.size(); ++i) {
      const py::object key = Key(map[i].first, i);
      if (PyDict_SetItem(dict.ptr(), key.ptr(), Convert(map[i].second, as_key).ptr()) != 0)
        throw py::error_already_set();
    }
    if (dict.size() != map.size())
      throw Error(Code::kBadArguments, "a map has keys that Python takes for equal", Ran::kMaybe);
    if (as_key) return py::tuple(dict.attr("items")());
    return dict;
  }

  // Records have the same keys in the same places, so each is made once.
  py::object Key(const Value& key, std::size_t position) {
    const auto* text = key.If<std::string>();
    if (text == nullptr || position >= keys_.size()) return Convert(key, true);
    auto& [last, made] = keys_.at(position);
    if (last == nullptr || *last != *text) std::tie(last, made) = std::pair(text, py::str(*text));
    return made;
  }

  std::array<std::pair<const std::string*, py::object>, 16> keys_{};
};

}  // namespace

const Ref& Reference::get() const {
  if (!object) throw Error(Code::kGone, "this reference has been closed");
  return object;
}

Hooks& hooks() {
  static auto* const kept = new Hooks;
  return *kept;
}

Value ToValue(py::handle object, const Type* type) {
  return Lower(object.ptr(), 0, type != nullptr && HasEnumerators(*type) ? type : nullptr);
}
py::object ToPython(const Value& value) { return Converter().Convert(value); }

py::object ToException(const Error& error) {
  return CallPython(
      hooks().make_error,
      py::make_tuple(static_cast<int>(error.code()),
                     IsUtf8(error.message()) ? error.message() : Printable(error.message(), 8192),
                     error.may_have_run(), error.application_code(), error.remote(),
                     Printable(error.exception_type(), 255), ToPython(error.exception_fields())));
}

Error ToError(const py::error_already_set& raised) {
  const py::tuple parts = CallPython(hooks().split_error, py::make_tuple(raised.value()));
  Error error = Error::Raised(parts[1].cast<std::string>(), parts[2].cast<std::int64_t>())
                    .With(static_cast<Code>(parts[0].cast<int>()));
  if (auto type = parts[4].cast<std::string>(); !type.empty()) {
    const Result<Value> fields = Try([&] { return ToValue(parts[5]); });
    error = std::move(error).WithException(std::move(type), fields.ok() ? fields.value() : Value());
  }
  return parts[3].cast<bool>() ? std::move(error).AsRemote() : error;
}

}  // namespace objwire::python
