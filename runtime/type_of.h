// Derives a Type from a C++ type. Standard types need nothing; a struct or an enum takes one line,
// in its own namespace:
//
//   struct Reading { int channel; double volts; };
//   OBJWIRE_STRUCT(Reading, channel, volts)
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>

#include "objwire/runtime/type.h"

// The order of the fields is their identity on the wire: add new ones at the end.
#define OBJWIRE_STRUCT(Name, ...)                                                           \
  [[maybe_unused]] inline void ObjwireDescribe(::objwire::Type& type, const Name* sample) { \
    using ObjwireSelf = Name;                                                               \
    type.name = #Name;                                                                      \
    OBJWIRE_EACH_(OBJWIRE_FIELD_, __VA_ARGS__)                                              \
  }

#define OBJWIRE_ENUM(Name, ...)                                                      \
  [[maybe_unused]] inline void ObjwireDescribe(::objwire::Type& type, const Name*) { \
    using ObjwireSelf = Name;                                                        \
    type.name = #Name;                                                               \
    OBJWIRE_EACH_(OBJWIRE_ENUMERATOR_, __VA_ARGS__)                                  \
  }

#define OBJWIRE_FIELD_(name) \
  ::objwire::internal::AddField(type, #name, sample, sample->*&ObjwireSelf::name);
#define OBJWIRE_ENUMERATOR_(name) \
  type.enumerators.push_back({#name, static_cast<std::int64_t>(ObjwireSelf::name)});

// Each rescan expands one more item, up to 256.
#define OBJWIRE_EACH_(macro, ...) OBJWIRE_SCAN256_(OBJWIRE_STEP_(macro, __VA_ARGS__))
#define OBJWIRE_STEP_(macro, first, ...) \
  macro(first) __VA_OPT__(OBJWIRE_AGAIN_ OBJWIRE_CALL_(macro, __VA_ARGS__))
#define OBJWIRE_AGAIN_() OBJWIRE_STEP_
#define OBJWIRE_CALL_ ()
#define OBJWIRE_SCAN256_(...) \
  OBJWIRE_SCAN64_(OBJWIRE_SCAN64_(OBJWIRE_SCAN64_(OBJWIRE_SCAN64_(__VA_ARGS__))))
#define OBJWIRE_SCAN64_(...) \
  OBJWIRE_SCAN16_(OBJWIRE_SCAN16_(OBJWIRE_SCAN16_(OBJWIRE_SCAN16_(__VA_ARGS__))))
#define OBJWIRE_SCAN16_(...) \
  OBJWIRE_SCAN4_(OBJWIRE_SCAN4_(OBJWIRE_SCAN4_(OBJWIRE_SCAN4_(__VA_ARGS__))))
#define OBJWIRE_SCAN4_(...) OBJWIRE_SCAN_(OBJWIRE_SCAN_(OBJWIRE_SCAN_(OBJWIRE_SCAN_(__VA_ARGS__))))
#define OBJWIRE_SCAN_(...) __VA_ARGS__

namespace objwire {

template <class T>
const Type& TypeOf();
template <class T>
class Stream;

namespace internal {

// Every kind of string argument travels as this. `whole` spares a `const std::string&` a copy.
struct Text {
  std::string_view view;
  const std::string* whole = nullptr;
};

// A `T&` parameter, which a caller passes with std::ref.
template <class T>
struct Mutable {
  T* pointer = nullptr;
};

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <class... Ts, template <class...> class Template>
inline constexpr bool kIs<Template<Ts...>, Template> = true;

template <class T>
inline constexpr std::size_t kArrayLength = 0;
template <class T, std::size_t N>
inline constexpr std::size_t kArrayLength<std::array<T, N>> = N;

// Specialized for each type that stands for an object, with `Describe`, `ToRef` and `FromRef`.
template <class T>
struct ObjectTraits;

template <>
struct ObjectTraits<Ref> {
  static void Describe(Type& /*type*/) {}
  static Ref ToRef(const Ref& ref) { return ref; }
  static bool FromRef(Ref& value, const Ref& ref) {
    value = ref;
    return true;
  }
};

template <class T>
concept Declared = requires(Type& type, const T* sample) { ObjwireDescribe(type, sample); };

template <class T>
concept Collection = requires(T& collection, typename T::value_type item) {
  collection.clear();
  collection.insert(collection.end(), std::move(item));
};

template <class T>
concept StringLike =
    std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view> ||
    std::is_same_v<T, const char*> || std::is_same_v<T, char*> || std::is_same_v<T, Text>;

// A result owns its text.
template <class R>
using Owned = std::conditional_t<StringLike<std::decay_t<R>>, std::string, std::decay_t<R>>;

template <class P>
concept MutableReference =
    std::is_lvalue_reference_v<P> && !std::is_const_v<std::remove_reference_t<P>>;

// Whether a T can be boxed and sent to another process.
template <class T>
constexpr bool Travels();

template <class R, class... Args>
constexpr bool CallbackTravels(std::function<R(Args...)>* /*function*/) {
  return std::is_same_v<R, Owned<R>> && Travels<Owned<R>>() &&
         ((!MutableReference<Args> && Travels<Owned<Args>>()) && ...);
}

// A container claims to be copyable even when its items are not, and a copy of a base would slice.
template <class T>
constexpr bool SafelyCopyable() {
  if constexpr (!std::is_copy_assignable_v<T> || std::is_polymorphic_v<T>) {
    return false;
  } else if constexpr (kIs<T, std::pair>) {
    return SafelyCopyable<typename T::first_type>() && SafelyCopyable<typename T::second_type>();
  } else if constexpr (requires { typename T::mapped_type; }) {
    return SafelyCopyable<typename T::mapped_type>();
  } else if constexpr (!kIs<T, Stream> &&
                       requires { requires !std::is_same_v<typename T::value_type, T>; }) {
    return SafelyCopyable<typename T::value_type>();
  } else {
    return true;
  }
}

template <class T>
constexpr Kind KindOf() {
  using std::is_same_v;
  if constexpr (std::is_void_v<T>)
    return Kind::kVoid;
  else if constexpr (is_same_v<T, bool>)
    return Kind::kBool;
  else if constexpr (std::is_integral_v<T>)
    return std::is_signed_v<T> ? Kind::kInt : Kind::kUint;
  else if constexpr (is_same_v<T, float>)
    return Kind::kFloat;
  else if constexpr (is_same_v<T, double>)
    return Kind::kDouble;
  else if constexpr (std::is_enum_v<T>)
    return Kind::kEnum;
  else if constexpr (is_same_v<T, std::string> || is_same_v<T, Text>)
    return Kind::kString;
  else if constexpr (is_same_v<T, Bytes> || is_same_v<T, std::vector<std::byte>>)
    return Kind::kBytes;
  else if constexpr (is_same_v<T, Value>)
    return Kind::kValue;
  else if constexpr (is_same_v<T, AnyArray> || kIs<T, Array>)
    return Kind::kArray;
  else if constexpr (kIs<T, Stream>)
    return Kind::kStream;
  else if constexpr (is_same_v<T, Selector>)
    return Kind::kSelector;
  else if constexpr (kIs<T, std::chrono::duration>)
    return Kind::kDuration;
  else if constexpr (requires { requires is_same_v<typename T::clock, std::chrono::system_clock>; })
    return Kind::kTime;
  else if constexpr (kIs<T, std::optional>)
    return Kind::kOptional;
  else if constexpr (kIs<T, std::tuple> || kIs<T, std::pair>)
    return Kind::kTuple;
  else if constexpr (kIs<T, std::function>)
    return CallbackTravels(static_cast<T*>(nullptr)) ? Kind::kCallback : Kind::kOpaque;
  else if constexpr (requires { &ObjectTraits<T>::ToRef; })
    return Kind::kObject;
  else if constexpr (Declared<T>)
    return Kind::kStruct;
  else if constexpr (requires(T message) { message.SerializeAsString(); })
    return Kind::kProtobuf;
  else if constexpr (is_same_v<T, Value::Map> || requires { typename T::mapped_type; })
    return Kind::kMap;
  else if constexpr (kArrayLength<T> != 0 || Collection<T>)
    return Kind::kList;
  else
    return Kind::kOpaque;
}

template <class T>
constexpr bool Travels() {
  constexpr Kind kKind = KindOf<T>();
  if constexpr (kKind == Kind::kOptional || kKind == Kind::kList || kKind == Kind::kMap ||
                kKind == Kind::kStream) {
    return Travels<typename T::value_type>();
  } else if constexpr (kKind == Kind::kTuple) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (Travels<std::remove_const_t<std::tuple_element_t<I, T>>>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  } else {
    return kKind != Kind::kOpaque;
  }
}

template <class T>
void AddField(Type& type, const char* name, const void* record, const T& member) {
  static_assert(Travels<T>(), "objwire: declare this field's type with OBJWIRE_STRUCT first");
  const auto offset =
      reinterpret_cast<const char*>(std::addressof(member)) - static_cast<const char*>(record);
  type.fields.push_back({name, &TypeOf<T>(), static_cast<std::size_t>(offset)});
}

template <class T>
T& Cast(void* value) {
  return *static_cast<T*>(value);
}
template <class T>
const T& Cast(const void* value) {
  return *static_cast<const T*>(value);
}

template <class Duration>
bool ToNanoseconds(Duration duration, std::int64_t& number) {
  const long double wide = std::chrono::duration<long double, std::nano>(duration).count();
  if (!(wide >= -0x1p63L && wide < 0x1p63L)) return false;
  if constexpr (std::is_floating_point_v<typename Duration::rep>) {
    number = __builtin_llroundl(wide);
    return true;
  } else {
    const auto narrow = std::chrono::duration_cast<std::chrono::nanoseconds>(duration);
    number = narrow.count();
    return narrow == duration;
  }
}

template <class Duration>
bool FromNanoseconds(std::int64_t number, Duration& duration) {
  const std::chrono::nanoseconds exact(number);
  duration = std::chrono::duration_cast<Duration>(exact);
  return std::is_floating_point_v<typename Duration::rep> || duration == exact;
}

template <class T>
void DescribeNumber(Type& type) {
  type.layout.get_number = [](const void* value, std::int64_t& number) {
    if constexpr (std::is_enum_v<T>) {
      number = static_cast<std::int64_t>(Cast<T>(value));
      return true;
    } else if constexpr (KindOf<T>() == Kind::kTime) {
      return ToNanoseconds(Cast<T>(value).time_since_epoch(), number);
    } else {
      return ToNanoseconds(Cast<T>(value), number);
    }
  };
  type.layout.set_number = [](void* value, std::int64_t number) {
    if constexpr (std::is_enum_v<T>) {
      const auto narrow = static_cast<std::underlying_type_t<T>>(number);
      Cast<T>(value) = static_cast<T>(narrow);
      return static_cast<std::int64_t>(narrow) == number;
    } else if constexpr (KindOf<T>() == Kind::kTime) {
      typename T::duration since_epoch;
      const bool exact = FromNanoseconds(number, since_epoch);
      Cast<T>(value) = T(since_epoch);
      return exact;
    } else {
      return FromNanoseconds(number, Cast<T>(value));
    }
  };
}

// One copy, with no zeros written first. `bytes` need not be aligned.
template <class Vector>
void AssignBytes(Vector& to, std::string_view bytes) {
  using Item = typename Vector::value_type;
  const std::size_t count = bytes.size() / sizeof(Item);
  const auto* const items = reinterpret_cast<const Item*>(bytes.data());
  if (reinterpret_cast<std::uintptr_t>(items) % alignof(Item) != 0) {
    to.resize(count);
    return CopyLarge(to.data(), bytes);
  }
  if (bytes.size() < Block::kLarge) return to.assign(items, items + count);
  to.clear();
  to.reserve(count);
  PreferHugePages(to.data(), bytes.size());
  const std::size_t step = BestCopyStep(to.data(), items) / sizeof(Item);
  for (std::size_t done = 0; done < count; done = to.size())
    to.insert(to.end(), items + done, items + (count - done < step ? count : done + step));
}

template <class T>
void DescribeText(Type& type) {
  type.layout.get_text = [](const void* value,
                            [[maybe_unused]] std::string& scratch) -> std::string_view {
    const T& text = Cast<T>(value);
    if constexpr (std::is_same_v<T, Text>)
      return text.view;
    else if constexpr (std::is_same_v<T, Selector>)
      return text.name();
    else if constexpr (KindOf<T>() == Kind::kProtobuf)
      return scratch = text.SerializePartialAsString();
    else
      return {reinterpret_cast<const char*>(text.data()), text.size()};
  };
  type.layout.set_text = [](void* value, std::string_view text) {
    T& to = Cast<T>(value);
    if constexpr (std::is_same_v<T, Text>) {
      to = {text};
    } else if constexpr (std::is_same_v<T, Selector>) {
      to = Selector::Find(text);  // A name from outside is never interned.
      return to || text.empty();
    } else if constexpr (KindOf<T>() == Kind::kProtobuf) {
      return to.ParsePartialFromArray(text.data(), static_cast<int>(text.size()));
    } else if constexpr (std::is_same_v<T, std::string>) {
      to = std::string(text);
    } else {
      AssignBytes(to, text);
    }
    return true;
  };
}

template <class T>
void DescribeContiguous(Type& type) {
  type.length = kArrayLength<T>;
  type.fields.push_back({"", &TypeOf<typename T::value_type>()});
  type.layout.items = [](const void* value) -> Layout::Items {
    const T& list = Cast<T>(value);
    if constexpr (kIs<T, std::optional>)
      return {list ? std::addressof(*list) : nullptr, list ? 1U : 0U};
    else
      return {list.data(), list.size()};
  };
  type.layout.resize = [](void* value, [[maybe_unused]] std::size_t size) -> void* {
    T& list = Cast<T>(value);
    if constexpr (kIs<T, std::optional>) {
      if (size != 0) return std::addressof(list.emplace());
      list.reset();
      return nullptr;
    } else {
      if constexpr (kArrayLength<T> == 0) list.resize(size);
      return list.data();
    }
  };
  if constexpr (kIs<T, std::vector> && std::is_arithmetic_v<typename T::value_type>) {
    type.layout.set_text = [](void* value, std::string_view bytes) {
      AssignBytes(Cast<T>(value), bytes);
      return true;
    };
  }
}

// A map's entries are read as `Item`, which differs from them only in the constness of the key.
template <class T, class Item>
void DescribeCollection(Type& type) {
  type.fields.push_back({"", &TypeOf<Item>()});
  type.layout.each = [](const void* value, Layout::Visitor visit, void* context) {
    for (const typename T::value_type& item : Cast<T>(value)) visit(context, std::addressof(item));
  };
  type.layout.insert = [](void* value, void* item) {
    T& collection = Cast<T>(value);
    const std::size_t before = collection.size();
    collection.insert(collection.end(), std::move(Cast<Item>(item)));
    return collection.size() > before;
  };
  type.layout.clear = [](void* value) { Cast<T>(value).clear(); };
}

template <class T>
void DescribeConstruction(Layout& layout) {
  layout.size = sizeof(T);
  layout.alignment = alignof(T);
  layout.identity = &typeid(T);
  if constexpr (std::is_default_constructible_v<T>) {
    layout.construct = [](void* memory) { ::new (memory) T(); };
  }
  if constexpr (!std::is_trivially_destructible_v<T> && !std::is_abstract_v<T> &&
                std::is_destructible_v<T>) {
    layout.destroy = [](void* value) { Cast<T>(value).T::~T(); };
  }
}

template <class T>
void DescribeLifetime(Layout& layout) {
  DescribeConstruction<T>(layout);
  if constexpr (SafelyCopyable<T>()) {
    layout.copy = [](void* to, const void* from) { Cast<T>(to) = Cast<T>(from); };
  }
  if constexpr (std::is_move_assignable_v<T>) {
    layout.move = [](void* to, void* from) { Cast<T>(to) = std::move(Cast<T>(from)); };
  }
}

std::string Demangle(const std::type_info& type);

template <class T>
void Describe(Type& type) {
  using enum Kind;
  constexpr Kind kKind = Travels<T>() ? KindOf<T>() : kOpaque;
  type.kind = kKind;
  if constexpr (kKind != kVoid) DescribeLifetime<T>(type.layout);
  if constexpr (std::is_integral_v<T> || kKind == kEnum) type.bits = sizeof(T) * 8;
  if constexpr (kKind == kOpaque || kKind == kEnum) type.name = Demangle(typeid(T));
  if constexpr (kIs<T, Array>) type.dtype = T::kDtype;
  if constexpr (kKind == kProtobuf) type.name = T().GetTypeName();

  if constexpr (kKind == kEnum || kKind == kDuration || kKind == kTime) {
    DescribeNumber<T>(type);
    if constexpr (Declared<T>) ObjwireDescribe(type, static_cast<const T*>(nullptr));
  } else if constexpr (kKind == kString || kKind == kBytes || kKind == kSelector ||
                       kKind == kProtobuf) {
    DescribeText<T>(type);
  } else if constexpr (kKind == kMap) {
    using Entry = typename T::value_type;
    DescribeCollection<
        T, std::pair<std::remove_const_t<typename Entry::first_type>, typename Entry::second_type>>(
        type);
  } else if constexpr (kKind == kOptional ||
                       (kKind == kList && requires(T list) { list.data()[0]; })) {
    DescribeContiguous<T>(type);
  } else if constexpr (kKind == kList) {
    DescribeCollection<T, typename T::value_type>(type);
  } else if constexpr (kKind == kTuple) {
    const auto sample = std::make_unique<T>();
    std::apply([&](const auto&... item) { (AddField(type, "", sample.get(), item), ...); },
               *sample);
  } else if constexpr (kKind == kStruct) {
    static_assert(std::is_default_constructible_v<T>,
                  "objwire: a declared struct needs a default constructor");
    ObjwireDescribe(type, static_cast<const T*>(std::make_unique<T>().get()));
  } else if constexpr (kKind == kObject || kKind == kCallback || kKind == kStream) {
    ObjectTraits<T>::Describe(type);
    type.layout.get_ref = [](const void* value) { return ObjectTraits<T>::ToRef(Cast<T>(value)); };
    type.layout.set_ref = [](void* value, const Ref& ref) {
      return ObjectTraits<T>::FromRef(Cast<T>(value), ref);
    };
  }
}

struct TypeCell {
  std::atomic<const Type*> whole;
  Type* started;
};

const Type& BuildType(TypeCell& cell, void (*describe)(Type&));

}  // namespace internal

template <class T>
const Type& TypeOf() {
  static constinit internal::TypeCell cell{};
  const Type* type = cell.whole.load(std::memory_order_acquire);
  return type != nullptr ? *type : internal::BuildType(cell, &internal::Describe<T>);
}

template <class T>
Value Value::From(const T& value) {
  if constexpr (std::is_null_pointer_v<T> || std::is_convertible_v<const T&, std::string_view>) {
    return Value(value);
  } else {
    static_assert(internal::Travels<T>(), "objwire: declare this type with OBJWIRE_STRUCT");
    return Box(TypeOf<T>(), std::addressof(value));
  }
}

template <class T>
T Value::As() const {
  static_assert(internal::Travels<T>(), "objwire: declare this type with OBJWIRE_STRUCT");
  T value{};
  Unbox(*this, TypeOf<T>(), std::addressof(value));
  return value;
}

}  // namespace objwire
