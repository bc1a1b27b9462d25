// Fields and enumerators go by their names and aliases, never by their positions or numbers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "objwire/runtime/type.h"

namespace objwire::internal {

// The field or enumerator that has this name, or else this alias; or null.
template <class Member>
const Member* FindNamed(const std::vector<Member>& members, std::string_view name) {
  for (const Member& member : members) {
    if (member.name == name) return &member;
  }
  for (const Member& member : members) {
    for (const std::string& alias : member.aliases) {
      if (alias == name) return &member;
    }
  }
  return nullptr;
}

// For each of `from`, the one of `to` that it stands for, or null. Throws kBadArguments if aliases
// leave that in doubt.
std::vector<const Field*> PairByName(const std::vector<Field>& from, const std::vector<Field>& to);

// Such as "x, y, z", for a message. A long list is cut.
template <class Member>
std::string ListOfNames(std::span<const Member> members) {
  constexpr std::size_t kLongest = 400;
  std::string list;
  for (const Member& member : members) {
    if (list.size() > kLongest) return list + ", ...";
    list += (list.empty() ? "" : ", ") + Printable(member.name);
  }
  return list;
}

// For structs that each have fields which the other lacks.
Error LooksRenamed(const Type& receiver, std::span<const Field> only_sent,
                   std::span<const Field> only_received);

// The field of a struct for each key of a Map, or null for a key that the struct lacks. Throws
// kBadArguments if there are such keys and also fields with no key, or if a field has two.
std::vector<const Field*> FieldsFor(const Value::Map& map, const Type& type);

// Calls `use(field, item)` for each entry that FieldsFor gives a field.
template <class Use>
void ForEachField(const Value::Map& map, const Type& type, Use use) {
  bool in_order = map.size() == type.fields.size();
  for (std::size_t i = 0; in_order && i < map.size(); ++i) {
    const auto* name = map[i].first.If<std::string>();
    in_order = name != nullptr && *name == type.fields[i].name;
  }
  const std::vector<const Field*> fields =
      in_order ? std::vector<const Field*>() : FieldsFor(map, type);
  for (std::size_t i = 0; i < map.size(); ++i) {
    if (const Field* field = in_order ? &type.fields[i] : fields[i]) use(*field, map[i].second);
  }
}

// Whether an enum has a name for `number`, or for each of its bits. One with no names takes any.
bool HasEnumerator(const Type& type, std::int64_t number);
// Its name, such as "kOn" or "kRead|kWrite". Both throw kBadArguments for what the enum lacks.
Value BoxEnum(const Type& type, std::int64_t number);
std::int64_t UnboxEnum(const Value& boxed, const Type& type);

// Gives the number that an enumerator of one enum has in another. Both must outlive it.
class Renumbering {
 public:
  // Throws as PairByName does.
  Renumbering(const Type& from, const Type& to);

  // Throws kBadArguments if either enum lacks it.
  std::int64_t operator()(std::int64_t number) const {
    // Most enums count from 0.
    if (const auto index = static_cast<std::size_t>(number);
        index < by_number_.size() && by_number_[index] != nullptr) [[likely]]
      return by_number_[index]->number;
    return Search(number);
  }

  // Whether both have the same enumerators, with the same numbers.
  bool changes_nothing() const;
  // Those of `from` that `to` lacks.
  std::vector<Enumerator> Lacking() const;

 private:
  std::int64_t Search(std::int64_t number) const;
  std::int64_t NumberFor(const Enumerator& own) const;

  const Type& from_;
  const Type& to_;
  std::vector<const Enumerator*> partners_;  // In the order of `from_`.
  std::vector<const Enumerator*> by_number_;
};

}  // namespace objwire::internal
