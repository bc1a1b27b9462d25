// The encoded updates or items that wait for one reader, packed into the calls that will carry
// them.
#pragma once

#include <list>
#include <map>
#include <string>

#include "objwire/client/calls/message.h"
#include "objwire/proto/codec.h"

namespace objwire::feeds {

// One update, as the fields of its struct; or one item of a stream, as field 1.
struct Entry {
  enum class Form : std::uint8_t { kUpdate, kOnlyGap, kItem };

  const calls::WireMessage& message;
  const proto::Payload& payload;
  Form form;
  std::string_view key{};  // Of an update.
};

// One call's worth.
struct Batch {
  // Gives it its number, and its gap.
  void Seal(std::uint32_t number);
  // What it takes of the credit. Small updates and small calls cost more than their bytes.
  std::size_t cost() const;
  bool full() const;

  const calls::WireMessage* message = nullptr;
  proto::Payload payload;
  Entry::Form form = Entry::Form::kItem;  // Of the first entry.
  std::string key;                        // Likewise.
  std::size_t marks_at = 0;               // Where its first update has room for what Seal writes.
  std::size_t count = 0;
  bool gap = false;
};

// Not thread-safe. A Batch that leaves it may hold the last reference to an object.
class Backlog {
 public:
  using Batches = std::list<Batch>;

  bool empty() const { return batches_.empty(); }
  std::size_t batches() const { return batches_.size(); }
  std::size_t count() const { return count_; }
  std::size_t bytes() const { return bytes_; }
  // Whether the first batch has nothing more to wait for.
  bool has_full_batch() const {
    return batches_.size() > 1 || (!empty() && batches_.front().full());
  }

  void Add(const Entry& entry);
  // Moves the update that has the same key into `dropped`, if one is waiting.
  void Replace(const Entry& entry, Batches& dropped);
  // These two need a batch to be there. The one after a dropped one has a gap.
  void TakeFirst(Batches& into);
  void DropFirst(Batches& dropped);
  // False if none is there to have it.
  bool MarkGap();

 private:
  void Append(Batch& batch, const Entry& entry);
  void Move(Batches::iterator batch, Batches& into);

  Batches batches_;
  std::map<std::string, Batches::iterator, std::less<>> by_key_;  // Those that Replace has added.
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace objwire::feeds
