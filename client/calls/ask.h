// A typed call of the library's own, which never blocks.
#pragma once

#include "objwire/client/calls/route.h"

namespace objwire::calls {

// `done(const Result<R>&)` runs on one of the node's own threads. The thread's CallScope has no
// say.
template <class R, SelectorLiteral Name, class Done, class... Args>
void Ask(Context& context, const Ref& target, Clock::duration timeout, Done done,
         const Args&... arguments) {
  const internal::Key* key = KeyOf(internal::SiteFor<R, Name, const Args&...>());
  Future<R>(SendInternal(context, target, *key,
                         internal::Addresses(internal::Pass(arguments)...).data(),
                         Clock::now() + timeout))
      .Then([owner = context.shared_from_this(), done = std::move(done)](Result<R> result) mutable {
        owner->scheduler().Post(
            [done = std::move(done), result = std::move(result)]() mutable { done(result); });
      });
}

}  // namespace objwire::calls
