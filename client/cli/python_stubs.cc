#include <algorithm>
#include <format>
#include <map>
#include <ranges>

#include "objwire/client/cli/stubs.h"

namespace objwire::cli {
namespace {

constexpr std::string_view kPythonKeywords =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield";

// Within the class a method could hide any plain name, so types are reached through private ones.
constexpr std::string_view kPythonPrelude = R"(# Written by `objwire stubs --python`.
import builtins as _b
import collections.abc as _abc
import datetime as _datetime
import enum as _enum
import typing as _t

{}import objwire as _objwire

_P = _t.ParamSpec("_P")
_R = _t.TypeVar("_R")

class _Selector(_t.Generic[_P, _R]):
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...
    async def aio(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...
    def oneway(self, *args: _P.args, **kwargs: _P.kwargs) -> None: ...

def _selector(method: _t.Callable[_t.Concatenate[_t.Any, _P], _R]) -> _Selector[_P, _R]: ...
)";

// What a caller may give is wider than what it gets.
enum class Flow : bool { kGiven, kReceived };

class PythonWriter {
 public:
  explicit PythonWriter(const Description& description) : description_(description) {}

  std::string Write() {
    for (const Description::Method& method : description_.methods) {
      const std::string word = method.selector.substr(0, method.selector.find(':'));
      if (keywords_.IsFree(word) && description_.FindProperty(word) == nullptr)
        by_word_[word].push_back(&method);
    }
    const std::string cls =
        Global(description_.classes.empty() ? "Object" : description_.classes[0]);
    for (const Type* type : description_.types) {
      if (type->kind == Kind::kProtobuf) continue;
      const std::string name = Global(internal::LabelOf(*type));
      names_[type->name] = {name, type->kind == Kind::kStruct ? Global("Partial" + name) : ""};
    }
    std::string body;
    for (const Type* type : description_.types) body += Declaration(*type);
    body += "\nclass " + cls + ":\n" + Doc("    ", description_.doc);
    for (const Description::Key& property : description_.properties) body += Property(property);
    for (const auto& [word, methods] : by_word_) {
      for (const Description::Method* method : methods)
        body += Method(word, *method, methods.size() > 1);
    }
    body += std::format("    def __getitem__(self, selector: {}) -> _objwire.BoundSelector: ...\n",
                        Builtin("str"));
    return std::format(kPythonPrelude,
                       uses_numpy_ ? "import numpy as _np\nimport numpy.typing as _npt\n" : "") +
           body;
  }

 private:
  struct Names {
    std::string whole;
    std::string partial;  // Of a struct, with no field required.
  };

  bool IsMember(const std::string& name) const {
    return by_word_.contains(name) || description_.FindProperty(name) != nullptr;
  }
  std::string Global(const std::string& wanted) {
    std::string name = globals_.Take(wanted);
    while (IsMember(name)) name = globals_.Take(name);
    return name;
  }
  std::string Builtin(const std::string& name) const {
    return IsMember(name) ? "_b." + name : name;
  }

  static std::string Doc(std::string_view indent, std::string_view text) {
    if (text.empty()) return "";
    std::string shown;
    for (const auto line : std::views::split(text, '\n'))
      shown += (shown.empty() ? "" : "\n") + Printable(std::string_view(line), 2000);
    return std::format("{}{}\n", indent, stubs::Quoted(shown));
  }

  std::string Declaration(const Type& type) {
    if (type.kind == Kind::kProtobuf) return "";
    const Names& names = names_.at(type.name);
    if (type.kind == Kind::kEnum) {
      std::string list;
      for (const Enumerator& one : type.enumerators)
        list += (list.empty() ? "" : ", ") + stubs::Quoted(one.name);
      return std::format("\n{} = {}\n", names.whole,
                         list.empty() ? "int" : "_t.Literal[" + list + "]");
    }
    return Dictionary(type, names.whole, Flow::kReceived) +
           Dictionary(type, names.partial, Flow::kGiven);
  }

  std::string Dictionary(const Type& type, const std::string& name, Flow flow) {
    const char* total = flow == Flow::kGiven ? ", total=False" : "";
    const bool as_class = std::ranges::all_of(
        type.fields, [this](const Field& field) { return globals_.IsFree(field.name); });
    std::string fields;
    for (const Field& field : type.fields) {
      const std::string spelling = Spell(*field.type, flow, 0);
      fields += as_class ? std::format("\n    {}: {}", field.name, spelling)
                         : std::format("\n    {}: {},", stubs::Quoted(field.name), spelling);
    }
    if (as_class)
      return std::format("\nclass {}(_t.TypedDict{}):{}\n", name, total,
                         fields.empty() ? " ..." : fields);
    return std::format("\n{0} = _t.TypedDict(\"{0}\", {{{1}\n}}{2})\n", name, fields, total);
  }

  std::string Property(const Description::Key& key) {
    if (!keywords_.IsFree(key.name)) return "";
    const std::string type = Spell(*key.type, Flow::kReceived, 0);
    if (!key.readonly) return std::format("    {}: {}\n{}", key.name, type, Doc("    ", key.doc));
    return std::format("    @{}\n    def {}(self) -> {}:{}", Builtin("property"), key.name, type,
                       Body(key.doc));
  }

  static std::string Body(std::string_view doc) {
    return doc.empty() ? " ...\n" : "\n" + Doc("        ", doc);
  }

  std::string Method(const std::string& word, const Description::Method& method, bool overloaded) {
    const Signature& signature = method.signature;
    stubs::Identifiers names(std::string(kPythonKeywords) + " self");
    std::string parameters = "self";
    std::size_t last_unnamed = 0;
    for (std::size_t i = 0; i < signature.arguments.size(); ++i) {
      const std::string name =
          names.Take(i < method.argument_names.size() ? method.argument_names[i]
                                                      : "argument" + std::to_string(i + 1));
      parameters += std::format(", {}: {}{}", name, Spell(*signature.arguments[i], Flow::kGiven, 0),
                                signature.DefaultOf(i) != nullptr ? " = ..." : "");
      if (method.IndexOf(name) != i) last_unnamed = parameters.size();
    }
    if (last_unnamed != 0) parameters.insert(last_unnamed, ", /");
    return std::format("    @{}\n    def {}({}) -> {}:{}", overloaded ? "_t.overload" : "_selector",
                       word, parameters, Spell(*signature.result, Flow::kReceived, 0),
                       Body(method.doc));
  }

  std::string SpellAll(std::span<const Field> fields, std::string_view between, Flow flow,
                       int depth) {
    std::string all;
    for (const Field& field : fields) {
      all.append(all.empty() ? "" : between).append(Spell(*field.type, flow, depth + 1));
      stubs::CheckSize(depth, all);
    }
    return all;
  }

  std::string SpellNamed(const Type& type, Flow flow) const {
    const auto found = names_.find(type.name);
    if (found == names_.end()) return "_t.Any";
    const auto& [whole, partial] = found->second;
    if (flow == Flow::kReceived) return type.is_flags ? Builtin("str") : whole;
    if (type.kind == Kind::kStruct) return whole + " | " + partial;
    return type.is_flags
               ? std::format("{} | _abc.Collection[{}] | _enum.Flag", Builtin("str"), whole)
               : whole + " | _enum.Enum";
  }

  std::string SpellTuple(const Type& type, Flow flow, int depth) {
    if (internal::IsNone(type)) return "None";
    if (internal::IsComplex(type)) return Builtin("complex");
    if (flow == Flow::kGiven)
      return std::format("{}[{}]", Builtin("tuple"),
                         type.fields.empty() ? "()" : SpellAll(type.fields, ", ", flow, depth));
    const auto like_first = [&type](const Field& field) { return field.type == &type.item(); };
    const bool uniform = !type.fields.empty() && std::ranges::all_of(type.fields, like_first);
    return std::format("{}[{}]", Builtin("list"),
                       uniform ? Spell(type.item(), flow, depth + 1) : "_t.Any");
  }

  // An alternative is bare, or else a dictionary from its label.
  std::string SpellVariant(const Type& type, Flow flow, int depth) {
    return std::format("{} | {}[{}, _t.Any]",
                       type.fields.empty() ? "None" : SpellAll(type.fields, " | ", flow, depth),
                       Builtin("dict"), Builtin("str"));
  }

  std::string Spell(const Type& type, Flow flow, int depth) {
    stubs::CheckSize(depth, "");
    const bool given = flow == Flow::kGiven;
    const auto item = [&] { return Spell(type.item(), flow, depth + 1); };
    switch (type.kind) {
      case Kind::kVoid:
        return "None";
      case Kind::kBool:
        return Builtin("bool");
      case Kind::kInt:
      case Kind::kUint:
        return Builtin("int");
      case Kind::kFloat:
      case Kind::kDouble:
        return Builtin("float");
      case Kind::kString:
      case Kind::kSelector:
        return Builtin("str");
      case Kind::kBytes:
      case Kind::kProtobuf:
        return Builtin("bytes");
      case Kind::kDuration:
        return "_datetime.timedelta";
      case Kind::kTime:
        return "_datetime.datetime";
      case Kind::kEnum:
      case Kind::kStruct:
        return SpellNamed(type, flow);
      case Kind::kOptional:
        return item() + " | None";
      case Kind::kList:
        return (given ? "_abc.Collection" : Builtin("list")) + "[" + item() + "]";
      case Kind::kMap:
        return (given ? "_abc.Mapping" : Builtin("dict")) + "[" +
               SpellAll(type.item().fields, ", ", flow, depth) + "]";
      case Kind::kTuple:
        return SpellTuple(type, flow, depth);
      case Kind::kVariant:
        return SpellVariant(type, flow, depth);
      case Kind::kCallback:
        if (!given) return "_objwire.Proxy";
        return std::format(
            "_t.Callable[[{}], {}]",
            SpellAll(std::span(type.fields).subspan(1), ", ", Flow::kReceived, depth),
            type.item().kind == Kind::kVoid ? Builtin("object") : item());
      case Kind::kStream:
        return (given ? "_abc.Iterator[" : "_objwire.Stream[") + item() + "]";
      case Kind::kArray:
        uses_numpy_ = true;
        if (given) return "_npt.ArrayLike";
        return "_npt.NDArray[" +
               (!type.dtype                  ? "_t.Any"
                : type.dtype == Dtype::kBool ? "_np.bool_"
                                             : "_np." + std::string(ToString(*type.dtype))) +
               "]";
      default:
        return "_t.Any";
    }
  }

  const Description& description_;
  const stubs::Identifiers keywords_{kPythonKeywords};
  stubs::Identifiers globals_{std::string(kPythonKeywords) +
                              " bool bytes complex dict float int list object property str tuple"};
  std::map<std::string, std::vector<const Description::Method*>> by_word_;
  std::map<std::string, Names> names_;  // By the type's own name.
  bool uses_numpy_ = false;
};

}  // namespace

std::string PythonStubs(const Description& description) {
  return PythonWriter(description).Write();
}

}  // namespace objwire::cli
