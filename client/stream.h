// Items that go from one writer to one reader, in order and with none lost.
//
//   objwire::Stream<int> Count(int last) {
//     return objwire::MakeStream<int>([last](objwire::StreamWriter<int>& out) {
//       for (int n = 1; n <= last; ++n) out.Write(n);
//     });
//   }
//   for (int n : counter.Send<objwire::Stream<int>, "count:">(3)) std::cout << n;
#pragma once

#include <iterator>
#include <memory>
#include <optional>
#include <stop_token>

#include "objwire/runtime/call_scope.h"
#include "objwire/runtime/future.h"

namespace objwire {
namespace internal {

// A list of items. A vector of uint8_t with the usual allocator would be Bytes.
template <class T>
struct ItemAllocator : std::allocator<T> {};
template <class T>
using Items = std::vector<
    T, std::conditional_t<std::is_same_v<T, std::uint8_t>, ItemAllocator<T>, std::allocator<T>>>;

// The two ends of a stream, with the type of its items hidden. Stream and StreamWriter have their
// contracts.
class StreamInput {
 public:
  enum class Outcome : std::uint8_t { kItems, kEnded, kNotYet };

  // `list_type` is a vector of the items.
  static std::shared_ptr<StreamInput> Of(Ref source, const Type& list_type);
  virtual ~StreamInput() = default;

  virtual const Ref& source() const = 0;
  // Decodes the next few into `list`, which is empty. Throws the error that ended the stream.
  virtual Outcome TryRead(void* list) = 0;
  virtual void Wait() = 0;
  // Runs `ready` once, where the program's code may run, when TryRead is worth calling again.
  virtual void WhenReady(std::function<void()> ready) = 0;
  virtual void Cancel() = 0;
  virtual void SetTimeout(Timeout timeout) = 0;
  // Calls `step` whenever it may have something to do, until that returns false or the handle goes.
  virtual Handle Drive(std::function<bool()> step) = 0;
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }
  void NoteItemRead() { has_read_.store(true, std::memory_order_relaxed); }

 protected:
  std::atomic<bool> cancelled_{false};
  std::atomic<bool> has_read_{false};
};

class StreamOutput {
 public:
  // Sets `source` to the object that the reader needs. If there is a `producer`, it runs on a
  // thread of its own once reading starts.
  static std::shared_ptr<StreamOutput> Make(
      const Type& item_type, Ref& source,
      std::function<void(const std::shared_ptr<StreamOutput>&)> producer = nullptr);
  virtual ~StreamOutput() = default;

  // Returns whether there is room for another. Throws once the stream has ended.
  virtual bool Add(const void* item) = 0;
  virtual void WaitForRoom() = 0;
  virtual void WhenRoom(Reply<void> reply) = 0;
  // Null for success. Only the first counts.
  virtual void End(const Error* error) = 0;
  virtual std::stop_token stop_token() const = 0;
  virtual Readers readers() const = 0;
};

}  // namespace internal

// A Future that can also be awaited where it is made.
template <class T>
struct [[nodiscard]] Pending : Future<T> {
  using Future<T>::Future;
  auto operator co_await() { return static_cast<Future<T>&>(*this).operator co_await(); }
};

// The reading end. Copies share it, and one thread at a time may read. It can be passed on as an
// argument or a result until the first read. When the last copy goes, the stream is cancelled.
template <class T>
class Stream {
 public:
  using value_type = T;

  Stream() = default;  // It has no items.

  // Empty at the end. Throws the writer's error, after the items that came before it; kCancelled;
  // kPeerLost; or kDeadline if nothing comes for as long as the timeout.
  std::optional<T> Next() const {
    std::optional<T> item;
    while (!TryNext(item)) state_->input->Wait();
    return item;
  }
  Pending<std::optional<T>> NextAsync() const {
    const auto promise = internal::Promise::Make(TypeOf<std::optional<T>>());
    Settle(promise);
    return Pending<std::optional<T>>(promise);
  }
  // As Next if that would not wait, and otherwise false.
  bool TryNext(std::optional<T>& item) const {
    item.reset();
    if (state_ == nullptr) return true;
    State& state = *state_;
    while (state.next == state.items.size() || state.input->cancelled()) {
      state.items.clear();
      state.next = 0;
      const auto outcome = state.input->TryRead(&state.items);
      if (outcome != Outcome::kItems) return outcome == Outcome::kEnded;
    }
    state.input->NoteItemRead();
    item.emplace(std::move(state.items[state.next++]));
    return true;
  }

  // Calls `each` for every item and then `end`, one at a time, on the node's executor or threads.
  // What `each` throws cancels the stream, and goes to `end`. Dropping the handle cancels it too;
  // after that neither is running on another thread, or is called again.
  Handle ForEach(std::function<void(T)> each, std::function<void(Result<void>)> end) const {
    if (state_ == nullptr) return end({}), Handle();
    return state_->input->Drive([self = *this, each = std::move(each), end = std::move(end)] {
      std::optional<T> item;
      bool ready = true;
      const Result<void> result = Try([&] {
        ready = self.TryNext(item);
        if (item) each(*std::move(item));
      });
      if (result.ok() && (!ready || item)) return true;
      if (!result.ok()) self.Cancel();
      end(result);
      return false;
    });
  }

  // Any thread. The writer is told to stop.
  void Cancel() const {
    if (state_ != nullptr) state_->input->Cancel();
  }
  // How long a read waits. By default, the timeout of the call that brought the stream.
  void set_timeout(Timeout timeout) const {
    if (state_ != nullptr) state_->input->SetTimeout(timeout);
  }

  class Iterator {
   public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(const Stream& stream) : stream_(&stream), item_(stream.Next()) {}
    T& operator*() const { return *item_; }  // NOLINT(bugprone-unchecked-optional-access)
    Iterator& operator++() {
      item_.reset();  // First, so that an array's memory can go back to its owner.
      item_ = stream_->Next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !item_; }

   private:
    const Stream* stream_;
    mutable std::optional<T> item_;
  };
  Iterator begin() const { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  friend internal::ObjectTraits<Stream>;
  using Outcome = internal::StreamInput::Outcome;

  struct State {
    std::shared_ptr<internal::StreamInput> input;
    internal::Items<T> items{};
    std::size_t next = 0;
  };

  void Settle(const internal::PromisePtr& promise) const {
    const Result<bool> ready =
        Try([&] { return TryNext(internal::Cast<std::optional<T>>(promise->result())); });
    if (!ready.ok()) return promise->Fail(ready.error());
    if (ready.value()) return promise->Finish();
    state_->input->WhenReady([self = *this, promise] { self.Settle(promise); });
  }

  std::shared_ptr<State> state_;
};

template <class T>
struct internal::ObjectTraits<Stream<T>> {
  static void Describe(Type& type) { type.fields = {{"", &TypeOf<T>()}}; }
  static Ref ToRef(const Stream<T>& stream) {
    if (stream.state_ != nullptr) return stream.state_->input->source();
    Ref empty;
    StreamOutput::Make(TypeOf<T>(), empty)->End(nullptr);
    return empty;
  }
  static bool FromRef(Stream<T>& stream, const Ref& source) {
    using State = typename Stream<T>::State;
    stream.state_ =
        source ? std::make_shared<State>(State{StreamInput::Of(source, TypeOf<Items<T>>())})
               : nullptr;
    return true;
  }
};

// The writing end. Copies share it, and it is thread-safe. If the last copy goes before Close, the
// reader gets an error.
template <class T>
class StreamWriter {
 public:
  StreamWriter() : output_(internal::StreamOutput::Make(TypeOf<T>(), source_)) {}
  // For the library.
  explicit StreamWriter(std::shared_ptr<internal::StreamOutput> output)
      : output_(std::move(output)) {}
  StreamWriter(const StreamWriter& other) : output_(other.output_) {}
  StreamWriter(StreamWriter&&) noexcept = default;
  StreamWriter& operator=(StreamWriter other) noexcept {
    std::swap(source_, other.source_);
    output_.swap(other.output_);
    return *this;
  }
  ~StreamWriter() = default;

  // The reading end. Take it once, from the writer that was made first.
  Stream<T> TakeStream() {
    if (!source_) throw Error(Code::kMisuse, "this writer's stream has been taken already");
    return Value(AnyStream{std::move(source_)}).template As<Stream<T>>();
  }

  // Waits while the reader is far behind. Throws kCancelled once the reader has cancelled or left.
  void Write(const T& item) const {
    if (!output_->Add(std::addressof(item))) output_->WaitForRoom();
  }
  // Takes the item at once. The result is ready when there is room for the next.
  Pending<void> WriteAsync(const T& item) const {
    const auto promise = internal::Promise::Make(TypeOf<void>());
    const Result<bool> has_room = Try([&] { return output_->Add(std::addressof(item)); });
    !has_room.ok()     ? promise->Fail(has_room.error())
    : has_room.value() ? promise->Finish()
                       : output_->WhenRoom(Reply<void>(promise));
    return Pending<void>(promise);
  }
  // Neither waits. The reader gets what has been written first.
  void Close() const { output_->End(nullptr); }
  void Fail(const Error& error) const { output_->End(&error); }

  // It is stopped once the reader has cancelled or left.
  std::stop_token stop_token() const { return output_->stop_token(); }
  // For Array::For.
  Readers readers() const { return output_->readers(); }

 private:
  Ref source_;
  std::shared_ptr<internal::StreamOutput> output_;
};

// `producer` runs on a thread of its own once reading starts, beside any other calls to the object
// that made it. The stream ends when it returns, or with what it throws.
template <class T>
Stream<T> MakeStream(std::function<void(StreamWriter<T>&)> producer) {
  Ref source;
  internal::StreamOutput::Make(TypeOf<T>(), source,
                               [producer = std::move(producer)](const auto& output) {
                                 StreamWriter<T> writer(output);
                                 producer(writer);
                               });
  return Value(AnyStream{std::move(source)}).template As<Stream<T>>();
}

}  // namespace objwire
