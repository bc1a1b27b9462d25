// The objects that the two ends of a connection hold of each other, and the frames that name them.
#pragma once

#include <map>

#include "objwire/client/session/export_table.h"
#include "objwire/client/session/followup.h"
#include "objwire/client/session/import_table.h"

namespace objwire::session {

// Its session's lock guards it. What takes a peer's input throws kProtocolError. A Ref that it
// returns must be dropped outside the lock.
class ReferenceTable {
 public:
  ReferenceTable(Importer& connection, Output& output, Ref root);

  // Lowers the limit on payloads to the peer's.
  void LimitPayloads(std::size_t bytes) { payload_limit_ = std::min(payload_limit_, bytes); }
  // Whether a payload of that size, with so many references, can be sent; and if not, why not.
  bool Fits(std::size_t bytes, std::size_t references) const {
    return bytes <= payload_limit_ && exports_.HasRoomFor(references);
  }
  Error Misfit(std::size_t bytes) const;

  // Writes a Call or Answer, with `references` as its list. They have been through
  // Membrane::Leaving, and they fit.
  template <class Frame>
  void WriteFrame(Frame& frame, std::span<const Ref> references) {
    if (references.empty()) [[likely]]
      return proto::Write(frame, output_.frames());
    const List list = MakeList(references);
    frame.references = list.packed;
    proto::Write(frame, output_.frames());
    for (const std::uint64_t id : list.gone) WriteGone(id);
  }
  void ReadList(std::string_view packed, std::vector<Ref>& out);

  // The object that a Call names; nil if it was revoked.
  const Ref& TargetOf(const proto::CallFrame& frame) const;
  // Keeps the promise of a call that has been received, under the number that the peer chose.
  void KeepPromise(std::uint64_t number, const Ref& promise);
  [[nodiscard]] Ref Release(const proto::ReleaseFrame& frame);
  // Tells the peer, if it holds `object`, that it takes no more calls. With `lets_go`, later calls
  // find no object. The caller must have a reference of its own.
  void Revoke(const Ref& object, bool lets_go, Followup& followup);

  Ref RootProxy() { return imports_.ProxyFor(connection_, ExportTable::kRootId, false, 0); }
  // A number for the promise of a call that is being sent, and the proxy for it.
  std::pair<std::uint64_t, Ref> NewPromise();
  // Nil if there is none.
  Ref FindProxy(std::uint64_t id) const { return imports_.Find(id); }
  void OnProxyDestroyed(Import& import, const internal::Object* proxy, Followup& followup);
  // For a call to `import` that has ended. The import may be gone afterwards.
  void OnCallEnded(Import& import, std::size_t bytes, Followup& followup) {
    if (import.RemoveCall(bytes)) followup.NoteWindowOpened();
    if (import.proxies == 0) Collect(import, followup);
  }

  // Releases every export, and marks every proxy gone. It writes nothing more.
  void End(Followup& followup);

  // Neither counts the root.
  std::vector<Ref> Exports() const { return exports_.All(); }
  std::size_t export_count() const { return exports_.size() + promises_.size(); }
  std::size_t import_count() const { return imports_.size(); }

 private:
  struct List {
    std::string packed;               // A few fit with no allocation.
    std::vector<std::uint64_t> gone;  // Exports that have gone already.
  };

  List MakeList(std::span<const Ref> references);
  void WriteGone(std::uint64_t id);
  void Collect(Import& import, Followup& followup);

  Importer& connection_;
  Output& output_;
  std::size_t payload_limit_;
  ExportTable exports_;
  ImportTable imports_;
  std::map<std::uint64_t, Ref> promises_;  // Of the calls that were received.
  std::uint64_t last_promise_ = 0;         // Of those that were sent.
  bool ended_ = false;
};

}  // namespace objwire::session
