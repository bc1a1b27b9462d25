// A Type describes a C++ type at run time. Boxing, the wire codec, type encodings and JSON all
// read this one description, so none of them needs code for each type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "objwire/runtime/value.h"

namespace objwire {

// The numbers up to kCallback are part of the wire protocol.
enum class Kind : std::uint8_t {
  kVoid,
  kBool,
  kInt,
  kUint,
  kFloat,
  kDouble,
  kEnum,
  kString,
  kBytes,
  kDuration,
  kTime,
  kOptional,  // One field: the value.
  kList,      // One field: the item.
  kMap,       // One field: the entry, a tuple of key and value.
  kTuple,
  kStruct,
  kProtobuf,  // A generated protobuf message.
  kValue,
  kSelector,
  kObject,
  kCallback,   // Fields: the result, then the arguments.
  kArray,      // An AnyArray, or an Array<T>.
  kStream,     // One field: the item.
  kVariant,    // Fields: the alternatives, each named as LabelOf says.
  kConverted,  // One field: the type that it travels as. A peer sees only that one.
  kOpaque,     // Any other C++ type; it passes only between identical local signatures.
};

struct Type;

namespace internal {
class Renumbering;
}

struct Field {
  std::string name;
  const Type* type = nullptr;
  std::size_t offset = 0;              // For an alternative, its index in the C++ variant.
  std::vector<std::string> aliases{};  // Its earlier names.
};

struct Enumerator {
  std::string name;
  std::int64_t number = 0;
  std::vector<std::string> aliases{};
};

// How to reach a C++ value. Each kind fills the accessors that it needs; a setter returns false
// for what does not fit. A Type that came from another process has no layout.
struct Layout {
  struct Items {
    const void* data;
    std::size_t size;
  };
  struct Alternative {
    const void* value;
    std::size_t index;
  };
  using Visitor = void (*)(void* context, const void* item);

  std::size_t size = 0;
  std::size_t alignment = 1;
  const std::type_info* identity = nullptr;
  void (*construct)(void* memory) = nullptr;
  void (*destroy)(void* value) = nullptr;              // Null if trivial.
  void (*copy)(void* to, const void* from) = nullptr;  // Null if it cannot be copied.
  void (*move)(void* to, void* from) = nullptr;

  // Enums.
  std::int64_t (*get_number)(const void* value) = nullptr;
  bool (*set_number)(void* value, std::int64_t number) = nullptr;

  // Durations, and time points as the time since the epoch.
  bool (*get_time)(const void* value, AnyDuration& time) = nullptr;
  bool (*set_time)(void* value, AnyDuration time) = nullptr;

  // Strings, bytes, selectors and messages. A vector of numbers is set from their bytes.
  std::string_view (*get_text)(const void* value, std::string& scratch) = nullptr;
  bool (*set_text)(void* value, std::string_view text) = nullptr;

  // Objects, callbacks and streams.
  Ref (*get_ref)(const void* value) = nullptr;
  bool (*set_ref)(void* value, const Ref& ref) = nullptr;

  // Optionals and lists whose items lie side by side.
  Items (*items)(const void* value) = nullptr;
  void* (*resize)(void* value, std::size_t size) = nullptr;

  // Other lists, and maps. `insert` moves from the item.
  void (*each)(const void* value, Visitor visit, void* context) = nullptr;
  bool (*insert)(void* value, void* item) = nullptr;
  void (*clear)(void* value) = nullptr;

  // Variants. `choose` constructs an alternative, and returns it.
  Alternative (*chosen)(const void* value) = nullptr;
  void* (*choose)(void* value, std::size_t index) = nullptr;

  // Converted types. `from_wire` may move from `wire`, and is null if nothing could own the result.
  void (*to_wire)(const void* value, void* wire) = nullptr;
  void (*from_wire)(void* value, void* wire) = nullptr;
};

struct Type {
  Kind kind = Kind::kVoid;
  std::uint8_t bits = 0;         // Of an integer.
  bool is_flags = false;         // An enum whose enumerators combine.
  bool is_real = false;          // A duration or time that can hold part of a nanosecond.
  bool has_conversion = false;   // Encoding or decoding it may run a Conversion.
  std::optional<Dtype> dtype{};  // Of an array that takes only one.
  std::size_t length = 0;        // Of a list that has a fixed one.
  std::string name{};            // Of a struct, enum, message, class or opaque type.
  std::vector<Field> fields{};
  std::vector<Enumerator> enumerators{};
  const internal::Renumbering* renumbering = nullptr;  // See proto/translation.h.
  Layout layout{};

  const Type& item() const { return *fields[0].type; }
  // The type that it travels as, which is itself unless it is converted.
  const Type& on_wire() const { return kind == Kind::kConverted ? item().on_wire() : *this; }
};

struct Signature {
  const Type* result = nullptr;
  std::vector<const Type*> arguments{};
  std::vector<Value> defaults{};  // Of the last arguments, which a sender may leave out.

  bool Takes(std::size_t count) const {
    return count <= arguments.size() && count + defaults.size() >= arguments.size();
  }
  // Null if that argument has none.
  const Value* DefaultOf(std::size_t index) const {
    return Takes(index) ? &defaults[index + defaults.size() - arguments.size()] : nullptr;
  }
};

// Such as "list<Reading>" and "(int64, int64) -> int64".
std::string ToString(const Type& type);
std::string ToString(const Signature& signature);

// The Objective-C type encoding. A signature's is the result, "@:", then the arguments.
std::string Encoding(const Type& type);
std::string Encoding(const Signature& signature);

Value Box(const Type& type, const void* value);

// Assigns without loss, or throws kBadArguments. A string view refers into `boxed`.
void Unbox(const Value& boxed, const Type& type, void* value);

namespace internal {

// A tuple with one of these names is a std::complex, or the std::monostate of a variant.
inline constexpr std::string_view kComplexName = "complex";
inline constexpr std::string_view kNoneName = "none";
inline bool IsComplex(const Type& type) {
  return type.kind == Kind::kTuple && type.name == kComplexName && type.fields.size() == 2;
}
inline bool IsNone(const Type& type) { return type.kind == Kind::kTuple && type.name == kNoneName; }

// What tells an alternative from the others in a variant: its type, with no namespace.
std::string LabelOf(const Type& type);

// Both run the program's Conversion, and throw kBadArguments for whatever that throws.
void ToWire(const Type& converted, const void* value, void* wire);
void FromWire(const Type& converted, void* value, void* wire);

[[noreturn]] void ThrowCannotReceive(const Type& type);

// An immortal copy, as a method's signature must be.
const Signature& KeepSignature(Signature signature);

// Fills the arguments that come after the `given` ones.
void FillDefaults(const Signature& signature, std::size_t given, void* const* arguments);

// The elements in nested lists, where a complex number is a pair. Throws kTooLarge.
Value ToLists(const AnyArray& array);
// From an array of the same dtype, from bytes, or from nested lists. False for anything else.
bool UnboxArray(const Value& boxed, const Type& type, AnyArray& array);
// True if `type` is bytes or a vector of exactly those elements, and so needs no boxing.
bool CopyElements(const AnyArray& array, const Type& type, void* value);

// Copies between equal types, and boxes between others. A void `to_type` discards.
void Convert(const Type& from_type, const void* from, const Type& to_type, void* to);

// Reads and writes an integer or bool of `type`, whose own layout has no accessors.
std::int64_t LoadInteger(const Type& type, const void* value);
void StoreInteger(const Type& type, void* value, std::int64_t bits);

// Whether an integer type holds `bits`, read as a uint64 if the type is one and else as an int64.
inline bool Holds(const Type& type, std::int64_t bits) {
  if (type.bits == 64) return true;
  const std::int64_t span = std::int64_t{1} << type.bits;
  return type.kind == Kind::kUint ? bits >= 0 && bits < span : bits >= -span / 2 && bits < span / 2;
}

// Throws kBadArguments past the range of int64 nanoseconds.
AnyDuration LoadTime(const Type& type, const void* value);
Value BoxTime(const Type& type, AnyDuration time);
// Throws kBadArguments unless it is a duration or a time, as `type` is.
AnyDuration UnboxTime(const Value& boxed, const Type& type);

Value BoxTuple(const Type& type, Value::List members);
// Null unless `boxed` has exactly the members of the tuple `type`. They may be put in `scratch`.
const Value::List* MembersOfTuple(const Value& boxed, const Type& type, Value::List& scratch);

[[noreturn]] void ThrowMisfit(const Value& value, const Type& type, Ran ran = Ran::kNo);

// Default-constructed values of the given types; on the stack while they are small.
class TypedStorage {
 public:
  explicit TypedStorage(std::span<const Type* const> types) { Start(types); }
  explicit TypedStorage(const Type& type) : only_(&type) { Start({&only_, 1}); }
  TypedStorage(const TypedStorage&) = delete;
  TypedStorage& operator=(const TypedStorage&) = delete;
  ~TypedStorage() {
    if (types_ != nullptr) Destroy();
  }

  void* operator[](std::size_t index) const { return addresses_[index]; }
  void* const* data() const { return addresses_; }

 private:
  static constexpr std::size_t kMostNumbers = 8;

  // A few numbers need neither constructors nor destructors.
  void Start(std::span<const Type* const> types) {
    if (types.size() > kMostNumbers) return Construct(types);
    addresses_ = reinterpret_cast<void**>(inline_);
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (types[i]->kind > Kind::kDouble || types[i]->layout.size > sizeof(std::uint64_t))
        return Construct(types);
      addresses_[i] = std::memset(inline_ + sizeof(std::uint64_t) * (kMostNumbers + i), 0,
                                  sizeof(std::uint64_t));
    }
  }
  void Construct(std::span<const Type* const> types);
  void Destroy();

  const Type* only_ = nullptr;
  const Type* const* types_ = nullptr;  // Null if they are numbers.
  std::size_t count_ = 0;
  void** addresses_ = nullptr;
  std::byte* heap_ = nullptr;
  alignas(std::max_align_t) std::byte inline_[192];
};

}  // namespace internal
}  // namespace objwire
