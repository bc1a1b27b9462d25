#include "objwire/proto/translation.h"

#include <algorithm>
#include <ranges>

#include "objwire/proto/coder.h"
#include "objwire/runtime/type_of.h"

namespace objwire::proto {

using internal::Agreement;

Translation::Translation(const Type& peers, const Type& own, bool incoming)
    : peers_(&peers),
      own_(&own),
      incoming_(incoming),
      match_(std::make_unique<internal::Match>(incoming ? peers : own, incoming ? own : peers)) {
  if (match_->agreement() == Agreement::kExact) {
    direct_ = peers.kind == Kind::kVoid ? &peers : &own;
    match_.reset();
  } else if (match_->agreement() == Agreement::kByName) {
    Made made;
    direct_ = MakeType(peers, own, made);
  }
}

const Type* Translation::MakeType(const Type& peers, const Type& own, Made& made) {
  const internal::Renumbering* renumbering =
      incoming_ ? match_->RenumberingOf(peers, own) : match_->RenumberingOf(own, peers);
  if ((own.fields.empty() && renumbering == nullptr) || own.layout.get_ref != nullptr) return &own;
  const auto [known, added] = made.try_emplace({&peers, &own});
  if (!added) return known->second;
  Type& type = *types_.emplace_back(std::make_unique<Type>(own));
  known->second = &type;
  type.renumbering = renumbering;
  if (own.kind == Kind::kConverted) {
    type.fields[0].type = MakeType(peers, own.item(), made);
  } else if (own.kind == Kind::kStruct || own.kind == Kind::kVariant) {
    type.fields = MakeMembers(peers, own, made);
    if (own.kind == Kind::kVariant) type.name = ToString(incoming_ ? own : peers);
  } else {
    for (auto [field, theirs] : std::views::zip(type.fields, peers.fields))
      field.type = MakeType(*theirs.type, *field.type, made);
  }
  return &type;
}

std::vector<Field> Translation::MakeMembers(const Type& peers, const Type& own, Made& made) {
  const Type* const passed_over = &TypeOf<void>();
  const bool is_variant = own.kind == Kind::kVariant;
  std::vector<Field> members;
  members.reserve(peers.fields.size());
  for (const Field& field : peers.fields)
    members.push_back({is_variant ? field.name : "", passed_over, is_variant ? SIZE_MAX : 0});
  std::vector<bool> paired(own.fields.size());
  for (const auto [i, partner] : std::views::enumerate(incoming_ ? match_->Partners(peers, own)
                                                                 : match_->Partners(own, peers))) {
    if (partner == nullptr) continue;
    const std::size_t theirs = incoming_ ? i : partner - peers.fields.data();
    const std::size_t ours = incoming_ ? partner - own.fields.data() : i;
    members[theirs].type = MakeType(*peers.fields[theirs].type, *own.fields[ours].type, made);
    members[theirs].offset = own.fields[ours].offset;
    paired[ours] = true;
  }
  for (const auto [field, is_paired] : std::views::zip(own.fields, paired)) {
    if (is_paired) continue;
    // The encoder names an alternative that the peer lacks, and the decoder empties such a list.
    if (is_variant && !incoming_) members.push_back({field.name, passed_over, field.offset});
    if (!is_variant && incoming_ && IsFieldShape(*field.type)) members.push_back(field);
  }
  return members;
}

void Translation::Rename(Value& boxed) const {
  if (match_ != nullptr) match_->Rename(boxed);
}

void Translation::EncodeBoxed(const void* value, Payload& out, const Destination* to) const {
  Value boxed;
  if (own_->kind != Kind::kValue) Rename(boxed = Box(*own_, value));
  EncodeDynamic({&peers_, 1},
                {own_->kind == Kind::kValue ? static_cast<const Value*>(value) : &boxed, 1}, out,
                to);
}

ArgumentReader::ArgumentReader(Types peers, Types own) : own_(own) {
  for (const auto [theirs, ours] : std::views::zip(peers, own)) {
    const Type* direct = translations_.emplace_back(Translation::Incoming(*theirs, *ours)).direct();
    direct_types_.push_back(direct != nullptr ? direct : &TypeOf<void>());
    boxed_types_.push_back(direct != nullptr ? &TypeOf<void>() : theirs);
  }
  if (std::ranges::all_of(translations_, &Translation::direct)) boxed_types_.clear();
}

void ArgumentReader::ReadMixed(const PayloadView& payload, void* const* values,
                               std::vector<Value>& boxed) const {
  if (std::ranges::any_of(translations_, &Translation::direct))
    Decode(payload, direct_types_, values);
  boxed = DecodeDynamic(payload, boxed_types_);
  for (std::size_t i = 0; i < boxed.size(); ++i) {
    if (translations_[i].direct() != nullptr) continue;
    try {
      translations_[i].Rename(boxed[i]);
      own_[i]->kind == Kind::kValue ? void(internal::Cast<Value>(values[i]) = std::move(boxed[i]))
                                    : Unbox(boxed[i], *own_[i], values[i]);
    } catch (Error& error) {
      throw std::move(error).Within("argument " + std::to_string(i + 1));
    }
  }
}

}  // namespace objwire::proto
