// The subscriber's end of a watch: gives the updates in an inbox to a callback.
#pragma once

#include "objwire/client/feeds/inbox.h"
#include "objwire/client/update.h"

namespace objwire::feeds {

// The callback gets each update in order, and what it throws is logged. It is the subscriber's own
// work, so the calls that it makes have the default deadline, and do not depend on the publisher's
// connection.
class UpdateSink : public std::enable_shared_from_this<UpdateSink> {
 public:
  // `ended` runs after the last update, where the callback does. It is told whether the publisher
  // has said that it was the last. The sink lasts until then.
  static std::shared_ptr<UpdateSink> Make(
      calls::NodeContext& node, std::string key, internal::UpdateCallback callback,
      std::function<void(UpdateSink&, bool whole)> ended = nullptr);

  // Until then, updates wait.
  UpdateSink& Start();

  Inbox& inbox() const { return *inbox_; }
  // For `ended`.
  void GiveGap() const;

 private:
  void TakeNext();
  // False after the last update.
  bool Give(Inbox::Arrival& arrival);
  void Call(void* update, bool after_loss) const;

  std::shared_ptr<Inbox> inbox_;
  std::string key_;
  internal::UpdateCallback callback_;
  std::function<void(UpdateSink&, bool)> ended_;
  std::uint32_t last_sequence_ = 0;
  bool has_lost_ = false;  // Just before the publisher's last word.
};

// The key of a selector that starts a watch or trace: a string, a sink for `callback`, and with
// `resumable` a bool.
const internal::Key& SubscribingKey(Selector selector, const internal::UpdateCallback& callback,
                                    bool resumable);

}  // namespace objwire::feeds
