#include "objwire/runtime/internal/matching.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "objwire/runtime/internal/alternatives.h"
#include "objwire/runtime/type_of.h"

namespace objwire::internal {
namespace {

constexpr int kDeepest = 300;

bool IsInteger(const Type& type) { return type.kind == Kind::kInt || type.kind == Kind::kUint; }
bool HasUnit(const Type& type) { return type.kind == Kind::kDuration || type.kind == Kind::kTime; }

// The bits of magnitude that a type holds exactly.
int Precision(const Type& type) {
  if (!IsInteger(type)) return type.kind == Kind::kFloat ? 24 : 53;
  return type.bits - (type.kind == Kind::kInt ? 1 : 0);
}

bool HoldsItems(const Type& type, std::size_t count) {
  return type.kind == Kind::kList || (type.kind == Kind::kTuple && type.fields.size() == count);
}

// Generated code can name Sample<int> only as Sample_int.
bool IsIdentifierFor(std::string_view identifier, std::string_view label) {
  std::string spelled;
  for (const char letter : label) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0)
      spelled += letter;
    else if (!spelled.empty() && !spelled.ends_with('_'))
      spelled += '_';
  }
  if (spelled.ends_with('_')) spelled.pop_back();
  return spelled == identifier;
}

// The alternative of `variant` that has this label, if there is exactly one.
const Field* Labelled(const Type& variant, std::string_view label) {
  for (const bool exactly : {true, false}) {
    const auto has_label = [&](const Field& field) {
      return exactly ? field.name == label
                     : IsIdentifierFor(field.name, label) || IsIdentifierFor(label, field.name);
    };
    const auto count = std::ranges::count_if(variant.fields, has_label);
    if (count != 0) return count == 1 ? &*std::ranges::find_if(variant.fields, has_label) : nullptr;
  }
  return nullptr;
}

}  // namespace

// Compares two types and all that they hold. It throws at the first refusal.
class Match::Walk {
 public:
  Walk(Match& match, std::vector<std::string>* risks) : match_(match), risks_(risks) {}

  void Visit(const Type& from, const Type& to) {
    const Type& a = from.on_wire();
    const Type& b = to.on_wire();
    if (b.kind == Kind::kVoid) return;
    // Types can be recursive.
    if ((!a.fields.empty() || !b.fields.empty()) && !seen_.emplace(&a, &b, by_reference_).second)
      return;
    if (++depth_ > kDeepest) Refuse("the types are nested too deep");
    Compare(a, b);
    --depth_;
  }

 private:
  void Compare(const Type& a, const Type& b) {
    const auto both_among = [&](Kind x, Kind y) {
      return (a.kind == x || a.kind == y) && (b.kind == x || b.kind == y);
    };
    if (a.kind == Kind::kOpaque || b.kind == Kind::kOpaque) {
      if (a.kind != b.kind || *a.layout.identity != *b.layout.identity) Refuse(a, b);
    } else if (both_among(Kind::kArray, Kind::kValue)) {
      if (a.dtype && b.dtype && a.dtype != b.dtype) Refuse(a, b);
      if (b.kind == Kind::kArray && (a.kind != b.kind || (b.dtype && !a.dtype))) NoteRisk(a, b);
    } else if (a.kind == Kind::kValue || b.kind == Kind::kValue) {
      Lower(Agreement::kByValue);
      if (a.kind == Kind::kValue) NoteRisk(a, b);
    } else if (a.kind == Kind::kOptional || b.kind == Kind::kOptional) {
      Optionals(a, b);
    } else if (a.kind == Kind::kVariant || b.kind == Kind::kVariant) {
      a.kind == b.kind ? Variants(a, b) : OneVariant(a, b);
    } else if (a.kind >= Kind::kInt && a.kind <= Kind::kDouble && b.kind >= Kind::kInt &&
               b.kind <= Kind::kDouble) {
      Numbers(a, b);
    } else if (a.kind == b.kind) {
      OfOneKind(a, b);
    } else if (!both_among(Kind::kObject, Kind::kCallback) &&
               !both_among(Kind::kString, Kind::kSelector)) {
      OfTwoKinds(a, b);
    }
  }

  void Numbers(const Type& a, const Type& b) {
    // The top half of uint64 would be read as negative numbers, and the reverse.
    if (a.kind != b.kind &&
        (!IsInteger(a) || !IsInteger(b) || (a.kind == Kind::kUint ? a : b).bits == 64))
      Lower(Agreement::kByValue);
    if (Precision(a) > Precision(b) || (IsInteger(b) && !IsInteger(a)) ||
        (b.kind == Kind::kUint && a.kind != b.kind))
      NoteRisk(a, b);
  }

  void Optionals(const Type& a, const Type& b) {
    if (a.kind == b.kind) return Visit(a.item(), b.item());
    Lower(Agreement::kByValue);
    if (a.kind == Kind::kOptional) {
      NoteRisk(a, b);
      return Visit(a.item(), b);
    }
    // `nullptr` is sent as an object.
    a.kind == Kind::kObject&& b.item().kind != a.kind ? NoteRisk(a, b) : Visit(a, b.item());
  }

  void OfOneKind(const Type& a, const Type& b) {
    switch (a.kind) {
      case Kind::kEnum:
        return Enums(a, b);
      case Kind::kStruct:
        return Structs(a, b);
      case Kind::kDuration:
      case Kind::kTime:
        return Lower(a.is_real == b.is_real ? Agreement::kExact : Agreement::kByValue);
      case Kind::kProtobuf:
        if (a.name != b.name) Refuse(a, b);
        return;
      case Kind::kList:
        if (a.length == b.length) break;
        if (a.length != 0 && b.length != 0) Refuse(a, b);
        Lower(Agreement::kByValue);
        if (b.length != 0) NoteRisk(a, b);
        break;
      default:
        break;
    }
    if (a.fields.size() != b.fields.size()) Refuse(a, b);
    // What a callback or a stream carries travels later, and is matched again then.
    const bool outer = by_reference_;
    by_reference_ = outer || a.kind == Kind::kCallback || a.kind == Kind::kStream;
    for (std::size_t i = 0; i < a.fields.size(); ++i) {
      a.kind == Kind::kCallback&& i != 0 ? Visit(*b.fields[i].type, *a.fields[i].type)
                                         : Visit(*a.fields[i].type, *b.fields[i].type);
    }
    by_reference_ = outer;
  }

  void OfTwoKinds(const Type& a, const Type& b) {
    const bool may_be_nil = a.kind == Kind::kObject && b.kind == Kind::kStream;
    if ((FormsGivenBy(a) & FormsTakenBy(b)) == 0 && !may_be_nil) Refuse(a, b);
    Lower(Agreement::kByValue);
    if (a.kind == Kind::kList && b.kind == Kind::kTuple) {
      for (const Field& field : b.fields) Visit(a.item(), *field.type);
    } else if (a.kind == Kind::kTuple && b.kind == Kind::kList) {
      for (const Field& field : a.fields) Visit(*field.type, b.item());
      if (b.length == 0) return;
    } else if (a.kind == Kind::kStruct) {
      for (const Field& field : a.fields) VisitMember(field, *b.item().fields[1].type);
      return;
    } else if (b.kind == Kind::kString || a.kind == Kind::kProtobuf) {
      return;
    }
    NoteRisk(a, b);
  }

  void Enums(const Type& a, const Type& b) {
    if (a.enumerators.empty()) {
      if (!b.enumerators.empty() || a.bits > b.bits) NoteRisk(a, b);
      return;
    }
    if (b.enumerators.empty()) {
      Refuse("the receiver's " + ToString(b) +
             " has no names to match by; declare it with OBJWIRE_ENUM");
    }
    const Renumbering& renumbering = match_.renumberings_.try_emplace({&a, &b}, a, b).first->second;
    if (renumbering.changes_nothing() && a.is_flags == b.is_flags) {
      match_.renumberings_.erase({&a, &b});
      return;
    }
    const std::vector<Enumerator> lacking = renumbering.Lacking();
    const std::string text =
        "the receiver's " + ToString(b) + " has no " + ListOfNames(std::span(lacking));
    if (lacking.size() == a.enumerators.size())
      Refuse(text + ", but has " + ListOfNames(std::span(b.enumerators)));
    if (!lacking.empty()) NoteRisk(text);
    if (a.is_flags && !b.is_flags) NoteRisk("the receiver's " + ToString(b) + " takes no flags");
    NoteRenaming();
  }

  void Structs(const Type& a, const Type& b) {
    const auto& partners =
        match_.partners_.try_emplace({&a, &b}, PairByName(a.fields, b.fields)).first->second;
    std::vector<Field> only_sent;
    std::vector<bool> given(b.fields.size());
    bool in_place = a.fields.size() == b.fields.size();
    for (const auto [i, partner] : std::views::enumerate(partners)) {
      partner == nullptr ? only_sent.push_back({a.fields[i].name})
                         : void(given[partner - b.fields.data()] = true);
      in_place = in_place && partner == &b.fields[i];
      match_.renames_ = match_.renames_ || partner == nullptr || partner->name != a.fields[i].name;
    }
    std::vector<Field> only_received;
    for (std::size_t i = 0; i < given.size() && !only_sent.empty(); ++i) {
      if (!given[i]) only_received.push_back({b.fields[i].name});
    }
    if (!only_received.empty()) Refuse(LooksRenamed(b, only_sent, only_received).message());
    if (!in_place) Lower(Agreement::kByName);
    for (const auto [field, partner] : std::views::zip(a.fields, partners)) {
      if (partner != nullptr) VisitMember(field, *partner->type);
    }
  }

  void Variants(const Type& a, const Type& b) {
    const bool in_place = std::ranges::equal(a.fields, b.fields, {}, &Field::name, &Field::name);
    std::vector<const Field*> found;
    for (const auto [i, field] : std::views::enumerate(a.fields))
      found.push_back(in_place ? &b.fields[i] : Labelled(b, field.name));
    const auto& partners = match_.partners_.try_emplace({&a, &b}, std::move(found)).first->second;
    in_place ? void() : NoteRenaming();
    for (const auto [field, partner] : std::views::zip(a.fields, partners)) {
      partner != nullptr ? Visit(*field.type, *partner->type)
                         : Unlabelled(field.type->on_wire(), b);
    }
  }

  // An int32 may still pass as the alternative int64, but a struct goes by its name alone.
  void Unlabelled(const Type& a, const Type& variant) {
    if (a.kind != Kind::kStruct) Lower(Agreement::kByValue);
    const auto is_integer = [](const Field& field) {
      return (FormsGivenBy(*field.type) & FormsGivenBy(TypeOf<int>())) != 0;
    };
    if (IsInteger(a) && std::ranges::count_if(variant.fields, is_integer) == 1) {
      const Type& only = std::ranges::find_if(variant.fields, is_integer)->type->on_wire();
      if (IsInteger(only)) return Numbers(a, only);
    }
    NoteRisk("the receiver's " + ToString(variant) + " has no " + ToString(a));
  }

  void OneVariant(const Type& a, const Type& b) {
    Lower(Agreement::kByValue);
    match_.renames_ = true;
    const bool is_sent = a.kind == Kind::kVariant;
    const Type& plain = is_sent ? b : a;
    const Type& variant = is_sent ? a : b;
    if (const Field* same = Labelled(variant, LabelOf(plain))) {
      if (is_sent && a.fields.size() > 1) NoteRisk(a, b);
      return is_sent ? Visit(*same->type, b) : Visit(a, *same->type);
    }
    const auto may_pass = [&](const Field& field) {
      return (FormsGivenBy(is_sent ? *field.type : a) & FormsTakenBy(is_sent ? b : *field.type)) !=
             0;
    };
    // `nullptr` is sent as an object.
    if (plain.kind == Kind::kStruct ||
        (a.kind != Kind::kObject && std::ranges::none_of(variant.fields, may_pass)))
      Refuse(a, b);
    NoteRisk(a, b);
  }

  void VisitMember(const Field& field, const Type& to) {
    path_.push_back(field.name);
    Visit(*field.type, to);
    path_.pop_back();
  }

  void Lower(Agreement agreement) {
    if (!by_reference_) match_.agreement_ = std::max(match_.agreement_, agreement);
  }
  void NoteRenaming() {
    Lower(Agreement::kByName);
    match_.renames_ = true;
  }

  std::string Here(const std::string& text) const {
    constexpr std::size_t kMostShown = 10;
    std::string place;
    for (const std::string_view name : path_ | std::views::take(kMostShown))
      place += Printable(name) + ": ";
    return place + text;
  }
  void NoteRisk(const std::string& text) {
    if (risks_ != nullptr) risks_->push_back(Here(text));
  }
  void NoteRisk(const Type& a, const Type& b) {
    if (risks_ != nullptr) NoteRisk("not every " + ToString(a) + " fits " + ToString(b));
  }
  [[noreturn]] void Refuse(const std::string& text) const {
    throw Error(Code::kBadArguments, Here(text));
  }
  [[noreturn]] void Refuse(const Type& a, const Type& b) const {
    const bool guess = HasUnit(a) != HasUnit(b) && (HasUnit(a) ? b : a).kind <= Kind::kDouble;
    const bool by_place =
        b.kind == Kind::kStruct && (a.kind == Kind::kTuple || a.kind == Kind::kList);
    Refuse(ToString(a) + " does not fit " + ToString(b) +
           (a.kind == Kind::kOpaque || b.kind == Kind::kOpaque
                ? "; declare it with OBJWIRE_STRUCT or a Conversion"
            : guess    ? ", as the unit would be a guess"
            : by_place ? ", whose fields go by name"
                       : ""));
  }

  Match& match_;
  std::vector<std::string>* const risks_;
  std::set<std::tuple<const Type*, const Type*, bool>> seen_;
  std::vector<std::string_view> path_;
  int depth_ = 0;
  bool by_reference_ = false;
};

Match::Match(const Type& from, const Type& to, std::vector<std::string>* risks)
    : from_(&from), to_(&to) {
  try {
    Walk(*this, risks).Visit(from, to);
  } catch (const Error& error) {
    agreement_ = Agreement::kRefused;
    refusal_ = error.message();
  }
}

const Renumbering* Match::RenumberingOf(const Type& a, const Type& b) const {
  const auto found = renumberings_.find({&a, &b});
  return found != renumberings_.end() ? &found->second : nullptr;
}

void Match::Rename(Value& boxed) const {
  if (agreement_ == Agreement::kRefused) throw Error(Code::kBadArguments, refusal_);
  if (renames_) Rename(boxed, *from_, *to_, 0);
}

void Match::Rename(Value& boxed, const Type& from, const Type& to, int depth) const {
  const Type& a = from.on_wire();
  const Type& b = to.on_wire();
  if (a.kind == Kind::kValue || b.kind == Kind::kValue || boxed.is_nil()) return;
  if (++depth > kDeepest) throw Error(Code::kTooLarge, "the types are nested too deep");
  if (a.kind == Kind::kOptional)
    return Rename(boxed, a.item(), b.kind == a.kind ? b.item() : b, depth);
  if (b.kind == Kind::kOptional) return Rename(boxed, a, b.item(), depth);
  if (a.kind == Kind::kVariant || b.kind == Kind::kVariant)
    return RenameAlternative(boxed, a, b, depth);
  if (const Renumbering* renumbering = a.kind == Kind::kEnum ? RenumberingOf(a, b) : nullptr) {
    boxed = BoxEnum(b, (*renumbering)(UnboxEnum(boxed, a)));
  } else if (a.kind == Kind::kEnum && b.kind == a.kind && !a.enumerators.empty()) {
    boxed = UnboxEnum(boxed, a);
  } else if (auto* map = boxed.If<Value::Map>(); map != nullptr && a.kind == Kind::kStruct) {
    RenameFields(*map, a, b, depth);
  } else if (map != nullptr && a.kind == Kind::kMap && b.kind == a.kind) {
    for (auto& [key, item] : *map) {
      Rename(key, a.item().item(), b.item().item(), depth);
      Rename(item, *a.item().fields[1].type, *b.item().fields[1].type, depth);
    }
  } else if (auto* list = boxed.If<Value::List>();
             list != nullptr && HoldsItems(a, list->size()) && HoldsItems(b, list->size())) {
    const auto member = [](const Type& type, std::size_t i) -> const Type& {
      return type.kind == Kind::kList ? type.item() : *type.fields[i].type;
    };
    for (std::size_t i = 0; i < list->size(); ++i)
      Rename((*list)[i], member(a, i), member(b, i), depth);
  }
}

void Match::RenameFields(Value::Map& map, const Type& a, const Type& b, int depth) const {
  Value::Map renamed;
  renamed.reserve(map.size());
  // Boxing keeps the fields in order, though it may leave some out.
  std::size_t index = 0;
  for (auto& [key, item] : map) {
    const auto* name = key.If<std::string>();
    while (index < a.fields.size() && (name == nullptr || a.fields[index].name != *name)) ++index;
    if (index == a.fields.size()) ThrowMisfit(key, a);
    const Field& own = a.fields[index++];
    if (b.kind == Kind::kMap) {
      Rename(item, *own.type, *b.item().fields[1].type, depth);
      renamed.emplace_back(std::move(key), std::move(item));
    } else if (const Field* partner = Partners(a, b)[index - 1]) {
      Rename(item, *own.type, *partner->type, depth);
      renamed.emplace_back(partner->name, std::move(item));
    }
  }
  map = std::move(renamed);
}

void Match::RenameAlternative(Value& boxed, const Type& a, const Type& b, int depth) const {
  const Type* own = &a;
  std::string label = a.kind == Kind::kVariant ? "" : LabelOf(a);
  if (a.kind == Kind::kVariant) {
    const auto [alternative, content] = ChooseAlternative(boxed, a);
    own = &alternative.type->on_wire();
    label = alternative.name;
    boxed = std::move(const_cast<Value&>(content));
  }
  const bool is_variant = b.kind == Kind::kVariant;
  const Field* partner = is_variant ? Labelled(b, label) : nullptr;
  if (partner != nullptr) {
    Rename(boxed, *own, *partner->type, depth);
    boxed = BoxAlternative(b, *partner, std::move(boxed));
  } else if (const Field* same = is_variant ? nullptr : Labelled(a, LabelOf(b));
             same != nullptr && same->name == label) {
    Rename(boxed, *own, b, depth);
  } else if (own->kind == Kind::kStruct || own->kind == Kind::kEnum || !own->fields.empty()) {
    // Nothing has compared these two, so only a plain value may try its luck.
    throw Error(Code::kBadArguments, ToString(*own) + " does not fit " + ToString(b));
  }
}

std::vector<std::string> RefusalsOfSend(const Signature& sent, const Signature& declared,
                                        std::vector<std::string>* risks) {
  std::vector<std::string> refusals;
  const auto match = [&](std::size_t number, const Type& from, const Type& to) {
    // Most local sends that come here have a Value on one side, and should cost little.
    if (&from == &to ||
        (risks == nullptr && (from.kind == Kind::kValue || to.kind == Kind::kValue)))
      return;
    std::vector<std::string> found;
    const Match one(from, to, risks != nullptr ? &found : nullptr);
    const auto place = [number] {
      return number == 0 ? "the result: " : "argument " + std::to_string(number) + ": ";
    };
    if (one.agreement() == Agreement::kRefused) return refusals.push_back(place() + one.refusal());
    for (const std::string& risk : found) risks->push_back(place() + risk);
  };
  if (!declared.Takes(sent.arguments.size())) {
    refusals.emplace_back("the number of arguments differs");
  } else {
    for (std::size_t i = 0; i < sent.arguments.size(); ++i)
      match(i + 1, *sent.arguments[i], *declared.arguments[i]);
  }
  const Kind wanted = sent.result->kind;
  if (declared.result->kind != Kind::kVoid) {
    match(0, *declared.result, *sent.result);
  } else if (wanted != Kind::kVoid && wanted != Kind::kValue) {
    refusals.emplace_back("it returns nothing");
  }
  return refusals;
}

}  // namespace objwire::internal
