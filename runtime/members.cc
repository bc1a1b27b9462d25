#include "objwire/runtime/members.h"

#include <algorithm>

#include "objwire/runtime/internal/class_data.h"

namespace objwire {

void* Ivar::AddressIn(const Ref& object, const std::type_info& expected) const {
  // A subclass may have another of the same name.
  const auto is_this = [this](const Ivar& one) {
    return one.name == name && one.offset == offset && one.type == type;
  };
  if (!object || std::ranges::none_of(internal::IsaOf(object.object())->storage.ivars, is_this)) {
    throw Error(Code::kMisuse, ToString(object) + " has no ivar " + name);
  }
  if (*type->layout.identity != expected) {
    throw Error(Code::kMisuse, "the ivar " + name + " is " + ToString(*type) + ", not " +
                                   internal::Demangle(expected));
  }
  return reinterpret_cast<std::byte*>(object.object()) + offset;
}

Selector Property::getter() const { return options.getter.empty() ? name : options.getter; }

Selector Property::setter() const {
  if (options.readonly) return {};
  if (!options.setter.empty()) return options.setter;
  std::string setter = "set" + name + ":";
  if (setter[3] >= 'a' && setter[3] <= 'z') setter[3] += 'A' - 'a';
  return setter;
}

std::string Property::Attributes() const {
  std::string text = "T" + Encoding(*type);
  const bool is_object = text == "T@";
  if (is_object && !type->name.empty()) text += '"' + type->name + '"';
  if (options.readonly) text += ",R";
  if (options.ownership == Ownership::kCopy) text += ",C";
  if (options.ownership == Ownership::kRetain && is_object) text += ",&";
  if (options.ownership == Ownership::kWeak) text += ",W";
  if (options.dynamic) text += ",D";
  if (options.nonatomic) text += ",N";
  if (!options.getter.empty()) text += ",G" + options.getter;
  if (!options.setter.empty()) text += ",S" + options.setter;
  if (!ivar.empty()) text += ",V" + ivar;
  return text;
}

}  // namespace objwire
