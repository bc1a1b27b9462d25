#include "objwire/client/feeds/backlog.h"

#include <algorithm>

#include "objwire/client/feeds/messages.h"

namespace objwire::feeds {
namespace {

using proto::Tag;
using proto::WireType;

constexpr std::size_t kFullBatchBytes = std::size_t{64} << 10;
constexpr std::size_t kFullBatchCount = 1024;
// The gap, and the sequence as a varint that always takes five bytes.
constexpr std::size_t kSequenceBytes = 5;
constexpr std::size_t kMarksBytes = 3 + kSequenceBytes;

// References and blocks are named by their index, so two payloads that have them cannot be joined.
bool HasAttachments(const proto::Payload& payload) {
  return !payload.references.empty() || !payload.blocks.empty();
}

}  // namespace

void Batch::Seal(std::uint32_t number) {
  if (form == Entry::Form::kItem) {
    payload.bytes.Varint(Tag(2, WireType::kVarint));
    return payload.bytes.Varint(number);
  }
  std::uint8_t* at = payload.bytes.data() + marks_at;
  *at++ = Tag(kGapField, WireType::kVarint);
  *at++ = gap ? 1 : 0;
  *at++ = Tag(kSequenceField, WireType::kVarint);
  for (std::size_t i = 1; i <= kSequenceBytes; ++i, number >>= 7)
    *at++ = (number & 0x7f) | (i < kSequenceBytes ? 0x80 : 0);
}

std::size_t Batch::cost() const {
  return std::max({payload.size(), 256 * count, std::size_t{4096}});
}

bool Batch::full() const {
  return count >= kFullBatchCount || payload.bytes.size() >= kFullBatchBytes ||
         HasAttachments(payload);
}

void Backlog::Add(const Entry& entry) {
  // An entry that is refused takes its whole batch with it, so a large one goes alone.
  const bool joins = !empty() && batches_.back().message == &entry.message &&
                     !batches_.back().full() && entry.payload.blocks.empty() &&
                     entry.payload.bytes.size() < kFullBatchBytes;
  Append(joins ? batches_.back() : batches_.emplace_back(), entry);
}

void Backlog::Append(Batch& batch, const Entry& entry) {
  proto::Payload& payload = batch.payload;
  const std::size_t before = payload.bytes.size();
  const std::string_view bytes = entry.payload.bytes.view();
  const bool is_first = batch.count++ == 0;
  if (is_first) {
    batch.message = &entry.message;
    batch.form = entry.form;
    batch.key = entry.key;
  }
  std::uint8_t* at = payload.bytes.Reserve(bytes.size() + 2 * proto::kMaxVarintBytes + kMarksBytes);
  if (entry.form != Entry::Form::kItem) {
    const std::size_t marks = is_first ? kMarksBytes : 0;
    *at++ = Tag(1, WireType::kDelimited);
    at = proto::PutVarint(at, marks + bytes.size());
    if (is_first) batch.marks_at = at - payload.bytes.data();
    at += marks;
  }
  payload.bytes.Commit(proto::CopyBytes(at, bytes));
  payload.has_new_kinds = payload.has_new_kinds || entry.payload.has_new_kinds;
  ++count_;
  bytes_ += payload.bytes.size() - before;
  if (!HasAttachments(entry.payload)) return;
  payload.references = entry.payload.references;
  payload.blocks = entry.payload.blocks;
  bytes_ += payload.size() - payload.bytes.size();
}

void Backlog::Replace(const Entry& entry, Batches& dropped) {
  // A gap must not take the place of a value.
  const bool only_gap = entry.form == Entry::Form::kOnlyGap;
  const auto waiting = only_gap ? by_key_.end() : by_key_.find(entry.key);
  const bool replaces = waiting != by_key_.end();
  if (replaces) Move(waiting->second, dropped);
  Append(batches_.emplace_back(), entry);
  batches_.back().gap = replaces;
  if (!only_gap) by_key_.emplace(entry.key, std::prev(batches_.end()));
}

void Backlog::Move(Batches::iterator batch, Batches& into) {
  count_ -= batch->count;
  bytes_ -= batch->payload.size();
  if (const auto known = by_key_.find(batch->key); known != by_key_.end() && known->second == batch)
    by_key_.erase(known);
  into.splice(into.end(), batches_, batch);
}

void Backlog::TakeFirst(Batches& into) { Move(batches_.begin(), into); }

void Backlog::DropFirst(Batches& dropped) {
  TakeFirst(dropped);
  MarkGap();
}

bool Backlog::MarkGap() { return !empty() && (batches_.front().gap = true); }

}  // namespace objwire::feeds
