// Cuts a byte stream into frames.
#pragma once

#include <algorithm>
#include <span>

#include "objwire/client/io/transport.h"
#include "objwire/proto/frame.h"
#include "objwire/runtime/internal/block.h"

namespace objwire::session {

// For its session's I/O thread. Whole frames are parsed where they were read. Only one that is cut
// short is kept here, and its rest is then read straight into place. The data of a Part is read
// straight to where it belongs.
class FrameReader {
 public:
  // From the next frame on. At first there is room for a hello alone.
  void set_limit(std::size_t body_bytes) { limit_ = body_bytes; }

  // Where to read next: `shared`, unless a frame is unfinished. The space for that grows only as
  // fast as its bytes arrive, whatever length it claims.
  std::span<char> SpaceToRead(std::span<char> shared) {
    if (part_data_.size() >= io::Transport::kSmallestRead) [[unlikely]]
      return part_data_;
    // After one large part, the next is likely to be another.
    if (unfinished_.empty()) [[likely]]
      return after_part_ ? shared.first(io::Transport::kSmallestRead) : shared;
    const std::size_t space =
        std::max(io::Transport::kSmallestRead,
                 std::min(frame_bytes_ - unfinished_.size(), 8 * unfinished_.size()));
    return {reinterpret_cast<char*>(unfinished_.Reserve(space)), space};
  }

  // `bytes` are at the front of that space. Calls `on_frame(kind, body)` for each whole frame. If
  // that returns false, the rest of the bytes are dropped. A Part may instead go to
  // `on_part(frame, data_bytes)`, which returns where its data belongs. Throws kProtocolError.
  template <class OnFrame, class OnPart>
  void Consume(std::string_view bytes, OnFrame on_frame, OnPart on_part) {
    if (!part_data_.empty()) [[unlikely]] {
      bytes.remove_prefix(FillPart(bytes));
      if (bytes.empty()) return;
    }
    after_part_ = false;
    const bool continues = !unfinished_.empty();
    if (continues) {
      unfinished_.Commit(unfinished_.data() + unfinished_.size() + bytes.size());
      bytes = unfinished_.view();
    }
    for (;;) {
      const std::optional<proto::FrameHeader> header = proto::ReadHeader(bytes, limit_);
      frame_bytes_ = header ? header->header_bytes + header->body_bytes : bytes.size() + 1;
      if (bytes.size() < frame_bytes_) {
        if (header && header->kind == wire::Frame::kPart && StartPart(*header, bytes, on_part))
          bytes = {};
        break;
      }
      const bool go_on =
          on_frame(header->kind, bytes.substr(header->header_bytes, header->body_bytes));
      bytes.remove_prefix(go_on ? frame_bytes_ : bytes.size());
      if (bytes.empty()) break;
    }
    if (!continues) return unfinished_.Append(bytes);
    unfinished_.DropFront(unfinished_.size() - bytes.size());
    if (unfinished_.empty()) unfinished_.Clear(kKeptBytes);
  }

  std::size_t held_bytes() const { return unfinished_.capacity(); }
  // Frees its buffer if that is empty.
  void Trim() {
    if (unfinished_.empty()) unfinished_ = {};
  }

 private:
  static constexpr std::size_t kKeptBytes = std::size_t{1} << 20;

  template <class OnPart>
  bool StartPart(const proto::FrameHeader& header, std::string_view bytes, OnPart& on_part) {
    const auto part = proto::ReadPartHead(bytes.substr(header.header_bytes), header.body_bytes);
    if (!part) return false;
    part_data_ = on_part(*part, part->data.size() + frame_bytes_ - bytes.size());
    after_part_ = part_data_.size() > 8 * io::Transport::kSmallestRead;
    FillPart(part->data);
    return true;
  }
  // Returns how many of `bytes` belong to the part.
  std::size_t FillPart(std::string_view bytes) {
    bytes = bytes.substr(0, part_data_.size());
    if (bytes.data() != part_data_.data()) internal::CopyLarge(part_data_.data(), bytes);
    part_data_ = part_data_.subspan(bytes.size());
    return bytes.size();
  }

  std::span<char> part_data_;  // What is still to come of it.
  bool after_part_ = false;
  std::size_t limit_ = proto::kMaxHelloBytes;
  std::size_t frame_bytes_ = 0;  // At least so many make up the unfinished frame.
  proto::Buffer unfinished_;
};

}  // namespace objwire::session
