// Derives a Type from a C++ type. Standard types need nothing; declare.h has what others need.
#pragma once

#include <atomic>
#include <limits>
#include <memory>

#include "objwire/runtime/internal/diagnosis.h"
#include "objwire/runtime/internal/kinds.h"

namespace objwire {

template <class T>
const Type& TypeOf();

namespace internal {

template <class T>
void AddField(Type& type, const char* name, const void* record, const T& member,
              Aliases aliases = {}) {
  const auto offset =
      reinterpret_cast<const char*>(std::addressof(member)) - static_cast<const char*>(record);
  AddField(type, name, TypeOf<T>(), static_cast<std::size_t>(offset), aliases);
}

// `member_of(sample)` compiles only for a field that has an address.
template <SelectorLiteral Name, class Struct, class MemberOf>
void AddMember(Type& type, const Struct* sample, MemberOf member_of, Aliases aliases) {
  if constexpr (!requires { member_of(sample); }) {
    Refused<NoSuchField<Name, Struct>>();
  } else {
    using T = std::remove_cvref_t<decltype(member_of(sample))>;
    if constexpr (Travels<T>())
      AddField<T>(type, Name.text, sample, member_of(sample), aliases);
    else
      Refused<FieldCannotTravel<Name, T>>();
  }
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
inline constexpr bool kIsReal =
    std::is_floating_point_v<typename Duration::rep> || std::nano::den % Duration::period::den != 0;

// A real one takes the nearest that it has. Any other must be exact.
template <class Duration>
bool SetTime(Duration& duration, AnyDuration time) {
  using Rep = typename Duration::rep;
  using Wide = std::chrono::duration<long double, typename Duration::period>;
  const long double count = Wide(std::chrono::duration<long double, std::nano>(
                                     static_cast<long double>(time.nanoseconds) + time.fraction))
                                .count();
  if (!(count >= std::numeric_limits<Rep>::lowest() && count <= std::numeric_limits<Rep>::max()))
    return false;
  if constexpr (std::is_floating_point_v<Rep>) {
    duration = Duration(static_cast<Rep>(count));
    return true;
  } else if constexpr (kIsReal<Duration>) {
    const long double nearest = __builtin_roundl(count);
    duration = Duration(static_cast<Rep>(nearest));
    return __builtin_fabsl(nearest - count) <= 1e-9L + __builtin_fabsl(count) * 0x1p-61L;
  } else {
    const std::chrono::nanoseconds exact(time.nanoseconds);
    duration = std::chrono::duration_cast<Duration>(exact);
    return duration == exact;
  }
}

template <class Duration>
bool GetTime(Duration duration, AnyDuration& time) {
  const long double wide = std::chrono::duration<long double, std::nano>(duration).count();
  if (!(wide >= -0x1p63L && wide < 0x1p63L)) return false;
  if constexpr (kIsReal<Duration>) {
    // 0.1 s as a double is taken for 100 ms, as that converts back to the same.
    time = {__builtin_llroundl(wide)};
    if (Duration back; !SetTime(back, time) || back != duration)
      time.fraction = static_cast<double>(wide - static_cast<long double>(time.nanoseconds));
  } else {
    time = {std::chrono::duration_cast<std::chrono::nanoseconds>(duration).count()};
  }
  return true;
}

template <class T>
void DescribeTime(Type& type) {
  if constexpr (KindOf<T>() == Kind::kTime) {
    type.is_real = kIsReal<typename T::duration>;
    type.layout.get_time = [](const void* value, AnyDuration& time) {
      return GetTime(Cast<T>(value).time_since_epoch(), time);
    };
    type.layout.set_time = [](void* value, AnyDuration time) {
      typename T::duration since_epoch{};
      const bool fits = SetTime(since_epoch, time);
      Cast<T>(value) = T(since_epoch);
      return fits;
    };
  } else {
    type.is_real = kIsReal<T>;
    type.layout.get_time = [](const void* value, AnyDuration& time) {
      return GetTime(Cast<T>(value), time);
    };
    type.layout.set_time = [](void* value, AnyDuration time) {
      return SetTime(Cast<T>(value), time);
    };
  }
}

template <class T>
void DescribeEnum(Type& type) {
  type.layout.get_number = [](const void* value) {
    return static_cast<std::int64_t>(Cast<T>(value));
  };
  type.layout.set_number = [](void* value, std::int64_t number) {
    const auto narrow = static_cast<std::underlying_type_t<T>>(number);
    Cast<T>(value) = static_cast<T>(narrow);
    return static_cast<std::int64_t>(narrow) == number;
  };
  if constexpr (Declared<T>) ObjwireDescribe(type, static_cast<const T*>(nullptr));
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
    else if constexpr (CharArray<T>)
      return {text, strnlen(text, sizeof text)};
    else if constexpr (Path<T>)
      return text.native();
    else if constexpr (KindOf<T>() == Kind::kProtobuf)
      return scratch = text.SerializePartialAsString();
    else
      return {reinterpret_cast<const char*>(text.data()), text.size()};
  };
  if constexpr (CharArray<T>) type.length = sizeof(T);
  type.layout.set_text = [](void* value, std::string_view text) {
    [[maybe_unused]] T& to = Cast<T>(value);
    if constexpr (std::is_same_v<T, Text>) {
      to = {text};
    } else if constexpr (std::is_same_v<T, Selector>) {
      to = Selector::Find(text);  // A name from outside is never interned.
      return to || text.empty();
    } else if constexpr (KindOf<T>() == Kind::kProtobuf) {
      return to.ParsePartialFromArray(text.data(), static_cast<int>(text.size()));
    } else if constexpr (std::is_same_v<T, std::string> || Path<T>) {
      to = std::string(text);
    } else if constexpr (CharArray<T>) {
      if (text.size() >= sizeof to || text.find('\0') != std::string_view::npos) return false;
      std::memset(to, 0, sizeof to);
      text.copy(to, text.size());
    } else if constexpr (!kIs<T, Borrowed>) {
      AssignBytes(to, text);
    }
    return true;
  };
}

template <class T>
void DescribeContiguous(Type& type) {
  type.length = kArrayLength<T>;
  []<class Item>(Type& list, TypeList<Item>) { AddField(list, "", TypeOf<Item>(), 0, {}); }(
      type, PartsOf<T>());
  type.layout.items = [](const void* value) -> Layout::Items {
    const T& list = Cast<T>(value);
    if constexpr (kIs<T, std::optional>)
      return {list ? std::addressof(*list) : nullptr, list ? 1U : 0U};
    else
      return {std::data(list), std::size(list)};
  };
  if constexpr (!kIs<T, Borrowed>) {
    type.layout.resize = [](void* value, [[maybe_unused]] std::size_t size) -> void* {
      T& list = Cast<T>(value);
      if constexpr (kIs<T, std::optional>) {
        if (size != 0) return std::addressof(list.emplace());
        list.reset();
        return nullptr;
      } else {
        if constexpr (kArrayLength<T> == 0) list.resize(size);
        return std::data(list);
      }
    };
  }
  if constexpr (kIs<T, std::vector> &&
                requires { requires std::is_arithmetic_v<typename T::value_type>; }) {
    type.layout.set_text = [](void* value, std::string_view bytes) {
      AssignBytes(Cast<T>(value), bytes);
      return true;
    };
  }
}

// A map's entries are read as `Item`, which differs from them only in the constness of the key.
template <class T, class Item>
void DescribeCollection(Type& type) {
  AddField(type, "", TypeOf<Item>(), 0, {});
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
void DescribeTuple(Type& type) {
  if constexpr (Complex<T>) {
    type.name = kComplexName;
    for (const std::size_t offset : {std::size_t{0}, sizeof(T) / 2})
      AddField(type, "", TypeOf<typename T::value_type>(), offset, {});
  } else if constexpr (std::is_same_v<T, std::monostate>) {
    type.name = kNoneName;
  } else {
    const auto sample = std::make_unique<T>();
    std::apply([&](const auto&... item) { (AddField(type, "", sample.get(), item), ...); },
               *sample);
  }
}

template <class T, std::size_t... I>
void DescribeVariant(Type& type, std::index_sequence<I...> /*alternatives*/) {
  (AddField(type, "", TypeOf<std::variant_alternative_t<I, T>>(), I, {}), ...);
  type.layout.chosen = [](const void* value) -> Layout::Alternative {
    const T& variant = Cast<T>(value);
    return {std::visit([](const auto& one) -> const void* { return std::addressof(one); }, variant),
            variant.index()};
  };
  type.layout.choose = [](void* value, std::size_t index) {
    void* chosen = nullptr;
    ((chosen = index == I ? std::addressof(Cast<T>(value).template emplace<I>()) : chosen), ...);
    return chosen;
  };
}

template <class T>
void DescribeConversion(Type& type) {
  using Wire = WireOf<T>;
  AddField(type, "", TypeOf<Wire>(), 0, {});
  type.layout.to_wire = [](const void* value, void* wire) {
    Cast<Wire>(wire) = Wire(Conversion<T>::ToWire(Cast<T>(value)));
  };
  if constexpr (Travels<T>()) {
    type.layout.from_wire = [](void* value, void* wire) {
      Cast<T>(value) = Conversion<T>::FromWire(std::move(Cast<Wire>(wire)));
    };
  }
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
    layout.destroy = [](void* value) {
      if constexpr (std::is_array_v<T>)
        std::destroy_at(static_cast<T*>(value));
      else
        Cast<T>(value).T::~T();
    };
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
// With no namespace in front.
std::string ShortName(const std::type_info& type);

template <class T>
void Describe(Type& type) {
  using enum Kind;
  constexpr Kind kKind = Sendable<T>() ? KindOf<T>() : kOpaque;
  type.kind = kKind;
  if constexpr (kKind != kVoid) DescribeLifetime<T>(type.layout);
  if constexpr (kKind == kBool || kKind == kInt || kKind == kUint || kKind == kEnum)
    type.bits = sizeof(T) * 8;
  if constexpr (kKind == kOpaque || kKind == kEnum) type.name = Demangle(typeid(T));
  if constexpr (kKind == kConverted) type.name = ShortName(typeid(T));
  if constexpr (kIs<T, Array>) type.dtype = T::kDtype;
  if constexpr (kKind == kProtobuf) type.name = T().GetTypeName();

  if constexpr (kKind == kEnum) {
    DescribeEnum<T>(type);
  } else if constexpr (kKind == kDuration || kKind == kTime) {
    DescribeTime<T>(type);
  } else if constexpr (kKind == kConverted) {
    DescribeConversion<T>(type);
  } else if constexpr (kKind == kVariant) {
    DescribeVariant<T>(type, std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (kKind == kString || kKind == kBytes || kKind == kSelector ||
                       kKind == kProtobuf) {
    DescribeText<T>(type);
  } else if constexpr (kKind == kMap) {
    using Entry = typename T::value_type;
    DescribeCollection<
        T, std::pair<std::remove_const_t<typename Entry::first_type>, typename Entry::second_type>>(
        type);
  } else if constexpr (kKind == kOptional ||
                       (kKind == kList && requires(T& list) { std::data(list)[0]; })) {
    DescribeContiguous<T>(type);
  } else if constexpr (kKind == kList) {
    DescribeCollection<T, typename T::value_type>(type);
  } else if constexpr (kKind == kTuple) {
    DescribeTuple<T>(type);
  } else if constexpr (kKind == kStruct) {
    static_assert(std::is_default_constructible_v<T>,
                  "objwire: a declared struct needs a default constructor");
    if constexpr (std::is_default_constructible_v<T>)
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

struct DeclaredException {
  const std::type_info* identity;
  const Type& (*type)();
  const void* (*catch_current)();  // Null unless the exception being handled is one of these.
};
bool DeclareException(const DeclaredException& declared);
bool UnboxException(const Error& error, const Type& type, void* exception);

// OBJWIRE_EXCEPTION names it, and so has it initialized when its program or library is loaded.
template <class E>
inline const bool exception_declared =
    DeclareException({&typeid(E), &TypeOf<E>, []() -> const void* {
                        try {
                          throw;
                        } catch (const E& exception) {
                          return std::addressof(exception);
                        } catch (...) {
                          return nullptr;
                        }
                      }});

}  // namespace internal

template <class T>
const Type& TypeOf() {
  static constinit internal::TypeCell cell{};
  const Type* type = cell.whole.load(std::memory_order_acquire);
  return type != nullptr ? *type : internal::BuildType(cell, &internal::Describe<T>);
}

template <class T>
Value Value::From(const T& value) {
  if constexpr (!internal::Converted<T> &&
                (std::is_null_pointer_v<T> || std::is_convertible_v<const T&, std::string_view>)) {
    return Value(value);
  } else if constexpr (internal::Sendable<T>()) {
    return Box(TypeOf<T>(), std::addressof(value));
  } else {
    return internal::Require<"a value", T>(), Value();
  }
}

template <class T>
T Value::As() const {
  T value{};
  if constexpr (internal::Require<"a value", T>()) Unbox(*this, TypeOf<T>(), std::addressof(value));
  return value;
}

}  // namespace objwire
