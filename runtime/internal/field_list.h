// The workings of the macros in declare.h.
#pragma once

#include <initializer_list>
#include <memory>

#include "objwire/runtime/type.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, names and statements.
#define OBJWIRE_DESCRIBE_(Name, first, each, ...)                                               \
  [[maybe_unused]] inline typename ::objwire::internal::WholeName<#Name>::Void ObjwireDescribe( \
      ::objwire::Type& type, [[maybe_unused]] const OBJWIRE_BARE_(Name) * sample) {             \
    using ObjwireSelf [[maybe_unused]] = std::remove_cvref_t<decltype(*sample)>;                \
    ::objwire::internal::NameType(type, #Name);                                                 \
    first __VA_OPT__(OBJWIRE_EACH1_(each, __VA_ARGS__))                                         \
  }

#define OBJWIRE_FIELD_(member, ...)                                               \
  ::objwire::internal::AddMember<#member>(                                        \
      type, sample,                                                               \
      [](auto* self) -> decltype(self->*&std::decay_t<decltype(*self)>::member) { \
        return self->member;                                                      \
      },                                                                          \
      {__VA_ARGS__});
#define OBJWIRE_ENUMERATOR_(member, ...) \
  ::objwire::internal::AddEnumerator(    \
      type, #member, static_cast<std::int64_t>(ObjwireSelf::member), {__VA_ARGS__});

// Takes off one pair of parentheses, if there is one.
#define OBJWIRE_BARE_(x) OBJWIRE_UNMARK_(OBJWIRE_MARK_ x)
#define OBJWIRE_MARK_(...) OBJWIRE_MARK_ __VA_ARGS__
#define OBJWIRE_UNMARK_(...) OBJWIRE_PASTE_(__VA_ARGS__)
#define OBJWIRE_PASTE_(...) OBJWIRE_NO_##__VA_ARGS__
#define OBJWIRE_NO_OBJWIRE_MARK_
#define OBJWIRE_APPLY_(macro, ...) macro(__VA_ARGS__)
#define OBJWIRE_ONE_(m, x) OBJWIRE_APPLY_(m, OBJWIRE_BARE_(x))

// A compiler explains an error with a note for each macro that its token has passed through, so the
// first members take a short way.
#define OBJWIRE_EACH1_(m, x, ...) OBJWIRE_ONE_(m, x) __VA_OPT__(OBJWIRE_EACH2_(m, __VA_ARGS__))
#define OBJWIRE_EACH2_(m, x, ...) OBJWIRE_ONE_(m, x) __VA_OPT__(OBJWIRE_EACH3_(m, __VA_ARGS__))
#define OBJWIRE_EACH3_(m, x, ...) OBJWIRE_ONE_(m, x) __VA_OPT__(OBJWIRE_EACH4_(m, __VA_ARGS__))
#define OBJWIRE_EACH4_(m, x, ...) OBJWIRE_ONE_(m, x) __VA_OPT__(OBJWIRE_EACH5_(m, __VA_ARGS__))
#define OBJWIRE_EACH5_(m, x, ...) OBJWIRE_ONE_(m, x) __VA_OPT__(OBJWIRE_EACH6_(m, __VA_ARGS__))
#define OBJWIRE_EACH6_(m, x, ...) OBJWIRE_ONE_(m, x) __VA_OPT__(OBJWIRE_REST_(m, __VA_ARGS__))

// Each rescan expands one more member, up to 256.
#define OBJWIRE_REST_(m, ...) OBJWIRE_SCAN256_(OBJWIRE_STEP_(m, __VA_ARGS__))
#define OBJWIRE_STEP_(m, x, ...) \
  OBJWIRE_ONE_(m, x) __VA_OPT__(OBJWIRE_AGAIN_ OBJWIRE_CALL_(m, __VA_ARGS__))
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
// NOLINTEND(bugprone-macro-parentheses)

namespace objwire::internal {

using Aliases = std::initializer_list<const char*>;

// Endless, so that the compiler stops with a fatal error.
template <int kDepth>
struct StopCompiling : StopCompiling<kDepth + 1> {};

// The preprocessor cuts `Pair<int, int>` at its comma, and hundreds of lines of errors would
// follow.
template <SelectorLiteral Name>
struct WholeName {
  static constexpr bool kIsWhole =
      std::string_view(Name.text).find('<') == std::string_view::npos ||
      std::string_view(Name.text).find('>') != std::string_view::npos;
  static_assert(kIsWhole,
                "objwire: put a type whose name has a comma in parentheses, as in "
                "OBJWIRE_STRUCT((Pair<int, int>), first, second)");
  static_assert(sizeof(std::conditional_t<kIsWhole, int, StopCompiling<0>>) != 0);
  using Void = void;
};

// `written` is the macro's argument. A template is named after its real arguments instead.
void NameType(Type& type, std::string_view written);
void AddField(Type& type, const char* name, const Type& member, std::size_t offset,
              Aliases aliases);
void AddEnumerator(Type& type, const char* name, std::int64_t number, Aliases aliases);

}  // namespace objwire::internal
