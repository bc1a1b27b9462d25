#include "objwire/runtime/imp.h"

#include <cstring>
#include <map>
#include <mutex>

#include "objwire/runtime/internal/class_data.h"
#include "objwire/runtime/internal/running_imps.h"

namespace objwire {
namespace internal {
namespace {

struct Imps {
  using Identity =
      std::tuple<std::uintptr_t, decltype(ImpDraft::pointer), ClassHead*, const Signature*>;

  std::mutex mutex;
  std::map<Identity, ImpData*> immortal;
  std::vector<ImpData*> withdrawn;  // With no count, but some thread may be within them.
  std::vector<ImpData*> spare;
};

Imps& AllImps() {
  static auto* const imps = new Imps;
  return *imps;
}

void Fill(ImpData& imp, const ImpDraft& draft, ClassHead* owner) {
  imp.code = draft.code;
  imp.owner = owner;
  imp.closure = draft.closure;
  std::memcpy(imp.pointer, draft.pointer.data(), sizeof imp.pointer);
  imp.entry.store(draft.code.entry, std::memory_order_release);
  imp.count.store(1, std::memory_order_release);
}

}  // namespace

Counted<ImpData> MakeImp(const ImpDraft& draft, ClassHead* owner) {
  Imps& imps = AllImps();
  const std::lock_guard lock(imps.mutex);
  if (draft.closure == nullptr) {
    ImpData*& imp = imps.immortal[{reinterpret_cast<std::uintptr_t>(draft.code.frame_entry),
                                   draft.pointer, owner, draft.code.declared}];
    if (imp == nullptr) {
      imp = new ImpData{.immortal = true};
      Fill(*imp, draft, owner);
    }
    return Counted<ImpData>::Adopt(imp);
  }
  if (imps.spare.empty()) imps.spare.push_back(new ImpData{});
  ImpData* imp = imps.spare.back();
  imps.spare.pop_back();
  Fill(*imp, draft, owner);
  return Counted<ImpData>::Adopt(imp);
}

void ImpData::Release() {
  if (immortal || count.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  entry = nullptr;
  SeeAllImpMarks();
  {
    const std::lock_guard lock(AllImps().mutex);
    AllImps().withdrawn.push_back(this);
  }
  FreeWithdrawnImps();
}

void FreeWithdrawnImps() {
  std::vector<std::shared_ptr<void>> doomed;  // Their destructors may send messages.
  Imps& imps = AllImps();
  const std::lock_guard lock(imps.mutex);
  std::erase_if(imps.withdrawn, [&](ImpData* imp) {
    if (IsMarked(*imp)) return false;
    doomed.push_back(std::move(imp->closure));
    imps.spare.push_back(imp);
    return true;
  });
}

Counted<ImpData> AcquireImp(const Slot& slot) {
  for (;;) {
    const std::uintptr_t word = slot.imp.load(std::memory_order_acquire);
    if ((word & kTagMask) != 0) return {};
    auto* imp = reinterpret_cast<ImpData*>(word);
    if (imp->immortal) return Counted<ImpData>::Adopt(imp);
    std::uint32_t count = imp->count.load(std::memory_order_relaxed);
    if (count == 0 ||
        !imp->count.compare_exchange_weak(count, count + 1, std::memory_order_acquire))
      continue;
    auto held = Counted<ImpData>::Adopt(imp);
    if (slot.imp.load(std::memory_order_acquire) == word) return held;  // Else it was reused.
  }
}

}  // namespace internal

Class Self::cls() const {
  const Class isa = internal::VisibleClass(object_);
  return isa.is_metaclass() ? Class(static_cast<internal::ClassHead*>(object_)) : isa;
}

void Self::ThrowNoSuperclass() {
  throw Error(Code::kMisuse, "a method of a root class cannot send to super");
}

}  // namespace objwire
