#include "objwire/runtime/internal/names.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_map>

namespace objwire::internal {
namespace {

template <class Member>
std::vector<const Member*> Pair(const std::vector<Member>& from, const std::vector<Member>& to) {
  std::vector<const Member*> partners(from.size());
  const auto is_same = [](const Member& a, const Member& b) {
    return a.name == b.name && a.aliases == b.aliases;
  };
  if (std::ranges::equal(from, to, is_same)) {
    for (std::size_t i = 0; i < to.size(); ++i) partners[i] = &to[i];
    return partners;
  }
  const auto in_doubt = [](const Member& member) {
    return Error(Code::kBadArguments, "with its aliases, the name " + Printable(member.name) +
                                          " could stand for two members");
  };
  std::unordered_multimap<std::string_view, const Member*> by_name;
  for (const Member& member : to) {
    by_name.emplace(member.name, &member);
    for (const std::string& alias : member.aliases) by_name.emplace(alias, &member);
  }
  std::vector<bool> taken(to.size());
  for (auto [member, partner] : std::views::zip(from, partners)) {
    for (std::size_t i = 0; i <= member.aliases.size(); ++i) {
      auto [found, end] = by_name.equal_range(i == 0 ? member.name : member.aliases[i - 1]);
      for (; found != end; ++found) {
        if (partner != nullptr && partner != found->second) throw in_doubt(member);
        partner = found->second;
      }
    }
    if (partner == nullptr) continue;
    if (taken[partner - to.data()]) throw in_doubt(*partner);
    taken[partner - to.data()] = true;
  }
  return partners;
}

const Enumerator* Numbered(const Type& type, std::int64_t number) {
  if (const auto index = static_cast<std::size_t>(number);
      index < type.enumerators.size() && type.enumerators[index].number == number)
    return &type.enumerators[index];
  const auto found = std::ranges::find(type.enumerators, number, &Enumerator::number);
  return found != type.enumerators.end() ? &*found : nullptr;
}

// Calls `use` with enumerators that together have the bits of `number`; false if there are none.
// Single bits come first, as a name such as kAll may mean more in another build.
template <class Use>
bool ForEachFlag(const Type& type, std::int64_t number, Use use) {
  std::int64_t left = number;
  for (const bool single : {true, false}) {
    for (const Enumerator& flag : type.enumerators) {
      if (left == 0) return true;
      if (std::has_single_bit(static_cast<std::uint64_t>(flag.number)) != single ||
          (flag.number & ~number) != 0 || (flag.number & left) == 0)
        continue;
      left &= ~flag.number;
      use(flag);
    }
  }
  return left == 0;
}

std::optional<std::int64_t> NumberNamed(std::string_view text, const Type& type) {
  if (const Enumerator* named = FindNamed(type.enumerators, text)) return named->number;
  if (!type.is_flags) return std::nullopt;
  std::int64_t number = 0;
  for (const auto part : std::views::split(text, '|')) {
    std::string_view name(part);
    name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
    const Enumerator* flag =
        FindNamed(type.enumerators, name.substr(0, name.find_last_not_of(' ') + 1));
    if (flag == nullptr) return std::nullopt;
    number |= flag->number;
  }
  return number;
}

}  // namespace

std::vector<const Field*> PairByName(const std::vector<Field>& from, const std::vector<Field>& to) {
  return Pair(from, to);
}

Error LooksRenamed(const Type& receiver, std::span<const Field> only_sent,
                   std::span<const Field> only_received) {
  return {Code::kBadArguments, ToString(receiver) + " has no field " + ListOfNames(only_sent) +
                                   ", and is not given its " + ListOfNames(only_received) +
                                   "; if that is a rename, declare it with OBJWIRE_ALIAS"};
}

std::vector<const Field*> FieldsFor(const Value::Map& map, const Type& type) {
  std::vector<const Field*> fields;
  std::vector<bool> given(type.fields.size());
  std::vector<Field> unknown;
  for (const auto& [key, item] : map) {
    const auto* name = key.If<std::string>();
    if (name == nullptr)
      throw Error(Code::kBadArguments, ToString(type) + " has no field " + ToString(key));
    const Field* field = fields.emplace_back(FindNamed(type.fields, *name));
    if (field == nullptr) {
      constexpr std::size_t kMostNamed = 20;
      if (unknown.size() < kMostNamed) unknown.push_back({Printable(*name)});
    } else if (given[field - type.fields.data()]) {
      throw Error(Code::kBadArguments, "the field " + Printable(field->name) + " is given twice");
    } else {
      given[field - type.fields.data()] = true;
    }
  }
  std::vector<Field> missing;
  for (std::size_t i = 0; i < given.size() && !unknown.empty(); ++i) {
    if (!given[i]) missing.push_back(type.fields[i]);
  }
  if (!missing.empty()) throw LooksRenamed(type, unknown, missing);
  return fields;
}

bool HasEnumerator(const Type& type, std::int64_t number) {
  if (type.is_flags) return ForEachFlag(type, number, [](const Enumerator&) {});
  return type.enumerators.empty() || Numbered(type, number) != nullptr;
}

Value BoxEnum(const Type& type, std::int64_t number) {
  if (type.enumerators.empty()) return number;
  if (!type.is_flags) {
    if (const Enumerator* named = Numbered(type, number)) return named->name;
    ThrowMisfit(number, type);
  }
  std::string names;
  const auto add = [&names](const Enumerator& flag) {
    names.append(names.empty() ? "" : "|").append(flag.name);
  };
  if (!ForEachFlag(type, number, add)) ThrowMisfit(number, type);
  return names;
}

std::int64_t UnboxEnum(const Value& boxed, const Type& type) {
  if (const auto* number = boxed.If<std::int64_t>()) {
    if (HasEnumerator(type, *number)) return *number;
  } else if (const auto* text = boxed.If<std::string>()) {
    if (const std::optional<std::int64_t> named = NumberNamed(*text, type)) return *named;
  } else if (const auto* list = boxed.If<Value::List>(); list != nullptr && type.is_flags) {
    std::int64_t all = 0;
    for (const Value& flag : *list) all |= UnboxEnum(flag, type);
    return all;
  }
  ThrowMisfit(boxed, type);
}

Renumbering::Renumbering(const Type& from, const Type& to)
    : from_(from), to_(to), partners_(Pair(from.enumerators, to.enumerators)) {
  if (from.is_flags || to.is_flags) return;
  by_number_.resize(2 * partners_.size());
  for (const auto [own, partner] : std::views::zip(from.enumerators, partners_)) {
    // Of several names for one number, the first that both have counts.
    if (const auto index = static_cast<std::size_t>(own.number);
        index < by_number_.size() && by_number_[index] == nullptr)
      by_number_[index] = partner;
  }
}

bool Renumbering::changes_nothing() const {
  const auto keeps_number = [](const Enumerator& own, const Enumerator* partner) {
    return partner != nullptr && partner->number == own.number;
  };
  return from_.enumerators.size() == to_.enumerators.size() &&
         std::ranges::equal(from_.enumerators, partners_, keeps_number);
}

std::vector<Enumerator> Renumbering::Lacking() const {
  std::vector<Enumerator> lacking;
  for (const auto [own, partner] : std::views::zip(from_.enumerators, partners_)) {
    if (partner == nullptr) lacking.push_back(own);
  }
  return lacking;
}

std::int64_t Renumbering::NumberFor(const Enumerator& own) const {
  for (const auto [same, partner] : std::views::zip(from_.enumerators, partners_)) {
    if (same.number == own.number && partner != nullptr) return partner->number;
  }
  ThrowMisfit(own.name, to_);
}

std::int64_t Renumbering::Search(std::int64_t number) const {
  if (!from_.is_flags && !to_.is_flags) {
    const Enumerator* own = Numbered(from_, number);
    if (own == nullptr) ThrowMisfit(number, from_);
    return NumberFor(*own);
  }
  if (const Enumerator* own = Numbered(from_, number); own != nullptr && !from_.is_flags)
    return NumberFor(*own);
  std::int64_t all = 0;
  std::size_t count = 0;
  const auto add = [&](const Enumerator& flag) {
    all |= NumberFor(flag);
    ++count;
  };
  if (!ForEachFlag(from_, number, add)) ThrowMisfit(number, from_);
  if (count != 1 && !to_.is_flags) ThrowMisfit(BoxEnum(from_, number), to_);
  return all;
}

}  // namespace objwire::internal
