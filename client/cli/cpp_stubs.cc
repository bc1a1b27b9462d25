#include <algorithm>
#include <format>
#include <map>
#include <ranges>

#include "objwire/client/cli/stubs.h"

namespace objwire::cli {
namespace {

// The keywords, and the macros and global names that the included headers are most likely to bring.
constexpr std::string_view kReservedInCpp =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class compl concept const consteval constexpr constinit const_cast continue "
    "contract_assert co_await co_return co_yield decltype default delete do double dynamic_cast "
    "else "
    "enum explicit export extern false float for friend goto if inline int long mutable namespace "
    "new "
    "noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires return short signed sizeof static static_assert static_cast struct "
    "switch template this thread_local throw true try typedef typeid typename typeof union "
    "unsigned "
    "using virtual void volatile wchar_t while xor xor_eq "
    "EOF INFINITY NAN NULL errno linux stderr stdin stdout unix objwire std";

// A backslash at its end, or the trigraph for one, would make the next line part of it.
std::string CppComment(std::string_view indent, std::string_view text) {
  std::string comment;
  for (const auto line : std::views::split(text, '\n')) {
    std::string shown = Printable(std::string_view(line), 2000);
    shown.erase(shown.find_last_not_of(' ') + 1);
    if (shown.ends_with('\\') || shown.ends_with('/')) shown += " .";
    comment += std::format("{}//{}{}\n", indent, shown.empty() ? "" : " ", shown);
  }
  return comment;
}

// "add:to:" is AddTo.
std::string MemberName(std::string_view selector) {
  std::string name;
  bool starts_word = true;
  for (const char letter : selector) {
    const bool separates = letter == ':' || letter == '_' || letter == '.';
    if (!separates)
      name +=
          starts_word && letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 0x20) : letter;
    starts_word = separates;
  }
  return name;
}

std::string CppElement(Dtype dtype) {
  const std::string name(ToString(dtype));
  if (dtype == Dtype::kBool) return "bool";
  if (dtype <= Dtype::kUint64) return "std::" + name + "_t";
  const std::string real =
      dtype == Dtype::kFloat32 || dtype == Dtype::kComplex64 ? "float" : "double";
  return dtype >= Dtype::kComplex64 ? "std::complex<" + real + ">" : real;
}

class CppWriter {
 public:
  CppWriter(const Description& description, const std::string& scope)
      : description_(description), scope_(scope) {}

  std::string Write() {
    const std::string api =
        globals_.Take((description_.classes.empty() ? "Object" : description_.classes[0]) + "Api");
    for (const Type* type : description_.types) {
      if (type->kind != Kind::kProtobuf)
        declared_[type->name].identifier = globals_.Take(internal::LabelOf(*type));
    }
    for (const Type* type : description_.types) {
      if (type->kind == Kind::kEnum) WriteEnum(*type);
    }
    for (const Type* type : description_.types) {
      if (type->kind == Kind::kStruct) WriteStruct(*type, 0);
    }
    WriteInterface(api);
    std::string out =
        "// Written by `objwire stubs --cpp`.\n#pragma once\n\n#include <objwire/objwire.h>\n\n";
    for (const std::string& header : headers_) out += "#include <" + header + ">\n";
    if (!headers_.empty()) out += '\n';
    if (scope_.empty()) return out + body_;
    return std::format("{}namespace {} {{\n\n{}\n}}  // namespace {}\n", out, scope_, body_,
                       scope_);
  }

 private:
  struct Declared {
    enum class State : std::uint8_t { kWaiting, kOpen, kWritten };
    std::string identifier;
    State state = State::kWaiting;
  };

  // A member whose name cannot be an identifier goes by that name as an alias.
  template <class Member>
  static std::string Listed(const Member& member, const std::string& identifier) {
    std::string aliases = identifier != member.name ? ", " + stubs::Quoted(member.name) : "";
    for (const std::string& alias : member.aliases) aliases += ", " + stubs::Quoted(alias);
    return aliases.empty() ? ", " + identifier : ", OBJWIRE_ALIAS(" + identifier + aliases + ")";
  }

  void WriteEnum(const Type& type) {
    const std::string& name = declared_.at(type.name).identifier;
    stubs::Identifiers members(kReservedInCpp);
    std::string list;
    body_ += "enum class " + name + " : std::int64_t {";
    for (const Enumerator& enumerator : type.enumerators) {
      const std::string identifier = members.Take(enumerator.name);
      body_ += std::format(
          "\n  {} = {},", identifier,
          enumerator.number == INT64_MIN ? "INT64_MIN" : std::to_string(enumerator.number));
      list += Listed(enumerator, identifier);
    }
    body_ += list.empty() ? "};\n"
                          : std::format("\n}};\nOBJWIRE_{}({}{})\n",
                                        type.is_flags ? "FLAGS" : "ENUM", name, list);
    for (const char operation : std::string_view(type.is_flags ? "|&" : "")) {
      body_ += std::format(
          "constexpr {0} operator{1}({0} a, {0} b) {{\n  return {0}(std::int64_t(a) {1} "
          "std::int64_t(b));\n}}\n",
          name, operation);
    }
    body_ += '\n';
  }

  // Spelling its fields writes the structs that it needs first.
  void WriteStruct(const Type& type, int depth) {
    Declared& own = declared_.at(type.name);
    if (own.state != Declared::State::kWaiting) return;
    own.state = Declared::State::kOpen;
    stubs::Identifiers members(std::string(kReservedInCpp) + " " + own.identifier);
    std::string fields;
    std::string list;
    for (const Field& field : type.fields) {
      const std::string identifier = members.Take(field.name);
      fields += "  " + Spell(*field.type, depth + 1, false) + " " + identifier +
                // Clang needs an item's whole type for an initializer.
                (field.type->kind == Kind::kMap ||
                         (field.type->kind == Kind::kList && field.type->length == 0)
                     ? ";\n"
                     : "{};\n");
      list += Listed(field, identifier);
    }
    body_ += std::format("struct {0} {{\n{1}}};\nOBJWIRE_STRUCT({0}{2})\n\n", own.identifier,
                         fields, list);
    own.state = Declared::State::kWritten;
  }

  void WriteInterface(const std::string& api) {
    stubs::Identifiers members(std::string(kReservedInCpp) + " Interface " + api);
    std::string lines;
    for (const Description::Method& method : description_.methods) {
      if (method.selector.contains('\0')) continue;
      lines += (lines.empty() ? "" : "\n") + CppComment("  ", method.Synopsis()) +
               CppComment("  ", method.doc);
      const std::span arguments(method.signature.arguments);
      for (std::size_t omitted = 0; omitted <= method.signature.defaults.size(); ++omitted) {
        const std::size_t count = arguments.size() - omitted;
        const std::string selector = method.SelectorFor(count);
        const std::string suffix =
            count < arguments.size() && selector == method.selector ? std::to_string(count) : "";
        lines += std::format("  objwire::Stub<{}({}), {}> {}{{ref}};\n",
                             Spell(*method.signature.result, 0, false),
                             SpellAll(arguments.first(count), 0), stubs::Quoted(selector),
                             members.Take(MemberName(selector) + suffix));
      }
    }
    for (const Description::Key& event : description_.events) {
      const std::string type =
          event.type->kind == Kind::kVoid ? "objwire::Value" : Spell(*event.type, 0, false);
      lines += '\n' +
               CppComment("  ", std::format("An event: node.Watch<{}>(api.ref, {}, callback)", type,
                                            stubs::Quoted(event.name))) +
               CppComment("  ", event.doc);
    }
    body_ += CppComment("", description_.doc) + "struct " + api + " : objwire::Interface {\n" +
             lines + "};\n";
  }

  template <class Types>
  std::string SpellAll(const Types& types, int depth) {
    std::string all;
    for (const Type* type : types) {
      all += (all.empty() ? "" : ", ") + Spell(*type, depth + 1, false);
      stubs::CheckSize(depth, all);
    }
    return all;
  }

  std::string SpellNamed(const Type& type, int depth, bool may_be_incomplete) {
    const auto found = declared_.find(type.name);
    if (found == declared_.end()) return "objwire::Value";
    Declared& named = found->second;
    if (type.kind == Kind::kStruct) WriteStruct(type, depth);
    if (named.state == Declared::State::kOpen) {
      if (!may_be_incomplete) return "objwire::Value";
      body_ += "struct " + named.identifier + ";\n";
    }
    // With its scope, as a member may have the same name.
    return scope_ + "::" + named.identifier;
  }

  std::string From(const char* header, std::string spelling) {
    headers_.insert(header);
    return spelling;
  }

  std::string Spell(const Type& type, int depth, bool may_be_incomplete) {
    stubs::CheckSize(depth, "");
    const auto members = [&](std::size_t skipped = 0) {
      return SpellAll(type.fields | std::views::drop(skipped) | std::views::transform(&Field::type),
                      depth);
    };
    const std::string unit =
        type.is_real ? "std::chrono::duration<double>" : "std::chrono::nanoseconds";
    switch (type.kind) {
      case Kind::kVoid:
      case Kind::kBool:
      case Kind::kFloat:
      case Kind::kDouble:
        return ToString(type);
      case Kind::kInt:
      case Kind::kUint:
        return "std::" + ToString(type) + "_t";
      case Kind::kString:
      case Kind::kSelector:
        return "std::string";
      case Kind::kBytes:
      case Kind::kProtobuf:
        return "objwire::Bytes";
      case Kind::kDuration:
        return unit;
      case Kind::kTime:
        return "std::chrono::sys_time<" + unit + ">";
      case Kind::kEnum:
      case Kind::kStruct:
        return SpellNamed(type, depth, may_be_incomplete);
      case Kind::kOptional:
        return "std::optional<" + members() + ">";
      case Kind::kList:
        if (type.length != 0) return std::format("std::array<{}, {}>", members(), type.length);
        // A vector of these would be bytes.
        if (ToString(type.item()) == "uint8") return From("deque", "std::deque<std::uint8_t>");
        return "std::vector<" + Spell(type.item(), depth + 1, true) + ">";
      case Kind::kMap:
        // Other keys have no order.
        if (type.item().item().kind > Kind::kTime) return "objwire::Value";
        return From("map",
                    std::format("std::map<{}, {}>", Spell(type.item().item(), depth + 1, false),
                                Spell(*type.item().fields[1].type, depth + 1, true)));
      case Kind::kTuple:
        if (internal::IsNone(type)) return "std::monostate";
        if (ToString(type) == "complex<float>" || ToString(type) == "complex<double>")
          return From("complex", "std::" + ToString(type));
        return "std::tuple<" + members() + ">";
      case Kind::kVariant:
        return "std::variant<" + members() + ">";
      case Kind::kObject:
        return "objwire::Ref";
      case Kind::kCallback:
        return std::format("std::function<{}({})>", Spell(type.item(), depth + 1, false),
                           members(1));
      case Kind::kStream:
        return "objwire::Stream<" + members() + ">";
      case Kind::kArray:
        if (!type.dtype || type.dtype == Dtype::kFloat16) return "objwire::AnyArray";
        if (type.dtype >= Dtype::kComplex64) headers_.insert("complex");
        return "objwire::Array<" + CppElement(*type.dtype) + ">";
      default:
        return "objwire::Value";
    }
  }

  const Description& description_;
  const std::string scope_;
  stubs::Identifiers globals_{kReservedInCpp};
  std::map<std::string, Declared> declared_;  // By the type's own name.
  std::set<std::string> headers_;
  std::string body_;
};

}  // namespace

std::string CppStubs(const Description& description, const std::string& scope) {
  for (const auto part : std::views::split(scope, std::string_view("::"))) {
    if (!stubs::IsIdentifier(std::string_view(part)))
      throw Error(Code::kMisuse, "\"" + Printable(scope) + "\" is no C++ namespace");
  }
  return CppWriter(description, scope).Write();
}

}  // namespace objwire::cli
