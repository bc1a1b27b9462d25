// A reliable stream of bytes in each direction, under a session: a socket, TLS over one, rings in
// shared memory beside one, or a test's.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string_view>

#include "objwire/client/io/process.h"
#include "objwire/runtime/error.h"

namespace objwire::io {

// Bytes to be written one after another.
using Pieces = std::span<const std::string_view>;
inline constexpr std::size_t kMostPieces = 32;

inline std::size_t SizeOf(Pieces pieces) {
  std::size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  return size;
}

// Whoever reads a Transport. It is called on the I/O thread, never after Close, and may call Close.
class TransportReceiver {
 public:
  virtual std::span<char> SpaceToRead() = 0;
  // `bytes` are at the front of that space. Returns whether more are worth polling for.
  virtual bool OnInput(std::string_view bytes) = 0;
  // Call Write again, even with nothing to write. This may also come when nothing waited for it.
  virtual void OnWritable() = 0;
  // No more input will come.
  virtual void OnEndOfInput(const Error& reason) = 0;

 protected:
  ~TransportReceiver() = default;
};

// Nothing here blocks. Write and BytesUnderWay are for one thread at a time, the writer, which may
// be any thread and must have stopped for good before Close. The rest is for the I/O thread, except
// where marked.
class Transport {
 public:
  // The least that TransportReceiver::SpaceToRead gives.
  static constexpr std::size_t kSmallestRead = std::size_t{16} << 10;

  struct Written {
    std::size_t bytes = 0;
    // Write no more until OnWritable. If this is false and some bytes are left, write them now.
    bool full = false;
  };

  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  // `owner` owns both this and `receiver`. Whatever is waiting for an event holds it.
  virtual void Start(TransportReceiver& receiver, std::weak_ptr<void> owner) = 0;
  // Takes bytes from the front of `pieces`, of which none is empty. Together they must end where a
  // frame does. A failure is reported through OnEndOfInput, once the remaining input has been read.
  virtual Written Write(Pieces pieces) = 0;
  // How much has been written that the peer has not taken yet, as far as that can be told.
  virtual std::size_t BytesUnderWay() const = 0;
  virtual void SetReading(bool reading) = 0;
  virtual void Close() = 0;

  // Any thread. It arrives no later than the next byte that is written. False if it cannot be sent.
  virtual bool SendDescriptor(Descriptor /*descriptor*/, IfRefused /*if_refused*/) { return false; }
  // The oldest that has arrived. Empty if there is none, or this process could not take it.
  virtual Descriptor TakeDescriptor() { return {}; }

  // Closes what arrives until this is called, unless it was opened to take descriptors.
  virtual void StartTakingDescriptors() {}

  // These two are for a stream that has moved into shared memory, and so has left its socket free.
  // Any thread, before Close. The descriptor leaves at once, or else this returns false.
  virtual bool SendMemory(int /*descriptor*/) { return false; }
  // As TakeDescriptor, but reads the socket to find one.
  virtual Descriptor TakeMemory() { return TakeDescriptor(); }

  // A block has come or is leaving, so the connection is worth moving.
  virtual void WantSharedMemory() {}
  // The peer's Hello allows shared memory; its OfferMemory has come; its UseMemory has come, and
  // the rest of that input is not frames. The last two throw kProtocolError.
  virtual void AllowSharedMemory() {}
  virtual void OnOfferMemory() {}
  virtual void OnUseMemory() {
    throw Error(Code::kProtocolError, "the peer moved to memory that is not shared");
  }
  // Any thread. Whether input comes, and output goes, through shared memory.
  bool reads_memory() const { return reads_memory_.load(std::memory_order_relaxed); }
  bool writes_memory() const { return writes_memory_.load(std::memory_order_relaxed); }

 protected:
  Transport() = default;

  std::atomic<bool> reads_memory_{false};
  std::atomic<bool> writes_memory_{false};
};

}  // namespace objwire::io
