// Moves a session's output into its transport, and decides when.
#pragma once

#include <atomic>

#include "objwire/client/io/scheduler.h"
#include "objwire/client/io/transport.h"
#include "objwire/client/session/output.h"

namespace objwire::session {

// Thread-safe, with no lock. Whichever thread asks first writes, and is "the writer" for that time.
// One that asks meanwhile leaves its bytes to that thread, and goes on. Never call it with the
// session's lock.
class Writer final : public io::Flushable {
 public:
  class Source {
   public:
    // Moves what is waiting into `empty`. If it returns true, a large payload is going out in
    // parts: call ContinueParts and then this again, once other work has had its turn.
    virtual bool TakeOutput(Frames& empty) = 0;
    virtual void ContinueParts() = 0;
    // Owns the Writer.
    virtual std::shared_ptr<void> KeepAlive() = 0;

   protected:
    ~Source() = default;
  };

  Writer(Source& source, io::Scheduler& scheduler, io::Transport& transport)
      : source_(source), scheduler_(scheduler), transport_(transport) {}

  // The source has `bytes` waiting.
  void Request(Urgency urgency, std::size_t bytes);
  // From the transport.
  void OnWritable();

  // Makes a last attempt, and never uses the transport again.
  void Close();

  // Whether it is waiting for the transport to take more.
  bool blocked() const { return blocked_.load(std::memory_order_relaxed); }
  std::uint64_t bytes_written() const { return bytes_written_.load(std::memory_order_relaxed); }
  // Roughly how many of those have reached the peer.
  std::int64_t BytesDelivered();

 private:
  void FlushQueued() override;
  void FlushSoon();
  void Flush();

  // The rest is for the writer.
  // Writes what is left over and then what is waiting now, as far as the transport takes it.
  void WriteOnce();
  // Gives the transport one write of what is left of `sending_`.
  void WriteSome();
  std::size_t Write(io::Pieces pieces);
  // Serves the requests that came meanwhile, and stops being the writer.
  void Finish();

  Source& source_;
  io::Scheduler& scheduler_;
  io::Transport& transport_;

  Frames sending_;            // The writer's.
  std::size_t written_ = 0;   // Of its bytes.
  std::size_t inserted_ = 0;  // Of its inserts, how many are written whole.

  std::atomic<std::uint64_t> requests_{0};  // Not 0 while there is a writer.
  std::atomic<std::uint64_t> bytes_written_{0};
  std::atomic<Clock::time_point> last_request_{};  // From outside a batch.
  std::atomic<std::uint8_t> lone_writes_{0};       // In that burst.
  std::atomic<bool> flush_queued_{false};
  std::atomic<bool> more_parts_{false};
  std::atomic<bool> writable_{false};  // The transport has said so since it was last written to.
  std::atomic<bool> blocked_{false};
};

}  // namespace objwire::session
