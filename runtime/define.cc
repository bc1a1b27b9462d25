#include "objwire/runtime/define.h"

#include <algorithm>
#include <array>

#include "objwire/runtime/internal/class_data.h"

namespace objwire {
namespace internal {

BuilderBase::BuilderBase(Draft draft) : draft_(std::move(draft)) {}

BuilderBase::~BuilderBase() noexcept(false) {
  if (std::uncaught_exceptions() == exceptions_at_start_) Register();
}

Class BuilderBase::Register() {
  if (draft_ && !faulty_) registered_ = Submit(*std::exchange(draft_, std::nullopt));
  return registered_;
}

Draft& BuilderBase::draft() {
  if (draft_) return *draft_;
  throw Error(Code::kMisuse,
              std::string(registered_.name()) +
                  " is registered: it can gain methods through Extend, but no ivars");
}

void BuilderBase::Refuse(std::string why) {
  ThrowOrCollect(Error(Code::kMisuse, std::move(why)));
  faulty_ = true;
}

void BuilderBase::SetConcurrency(Concurrency concurrency) {
  if (draft().form == Draft::Form::kCategory)
    Refuse("a category cannot change how a class takes its calls");
  draft().concurrency = concurrency;
}

void BuilderBase::AddMethod(MethodDraft method) {
  const std::size_t names = method.argument_names.size();
  if (names != 0 && method.imp && names != method.imp->code.declared->arguments.size()) {
    Refuse(method.selector.name() + " has " + std::to_string(names) + " argument names, but is " +
           ToString(*method.imp->code.declared));
  }
  for (const MethodDraft& other : draft().methods) {
    if (other.selector == method.selector && other.level == method.level && other.imp &&
        method.imp) {
      Refuse(method.selector.name() + " is defined twice; selectors cannot be overloaded");
    }
  }
  draft().methods.push_back(std::move(method));
  last_ = Last::kMethod;
}

void BuilderBase::AddIvar(std::string name, const Type& type) {
  if (draft().form == Draft::Form::kCategory) {
    Refuse("a category cannot add the ivar " + name + "; use an associated object");
  }
  if (std::ranges::find(draft().ivars, name, &Ivar::name) != draft().ivars.end()) {
    Refuse(draft().name + " already has an ivar named " + name);
  }
  draft().ivars.push_back({std::move(name), &type});
}

void BuilderBase::AddProperty(Property property, std::optional<ImpDraft> getter,
                              std::optional<ImpDraft> setter) {
  if (property.type == nullptr && getter) property.type = getter->code.declared->result;
  if (getter && property.ivar.empty() &&
      (property.options.ownership != Ownership::kRetain || property.options.dynamic)) {
    Refuse("the property " + property.name +
           " has a C++ member or accessors, so it cannot be weak, copied or dynamic");
  }
  const bool local = property.options.local;
  const MethodFlags exported = draft().form == Draft::Form::kCategory ? kNoFlags : kExported;
  AddMethod({.selector = property.getter(),
             .imp = std::move(getter),
             .flags = exported | kIdempotent,
             .local = local});
  if (!property.options.readonly) {
    std::vector<std::string> names = {property.name};
    AddMethod({.selector = property.setter(),
               .imp = std::move(setter),
               .argument_names = std::move(names),
               .flags = exported,
               .local = local});
  }
  draft().properties.push_back(std::move(property));
  last_ = Last::kProperty;
}

void BuilderBase::AddEvent(Event event) {
  if (draft().form == Draft::Form::kCategory && !draft().event_hooks.empty()) {
    Refuse("a category cannot hook a member for the event " + event.name + "; send it with Emit");
  }
  draft().events.push_back(std::move(event));
  last_ = Last::kEvent;
}

void BuilderBase::SetDoc(std::string text) {
  switch (last_) {
    case Last::kClass:
      draft().doc = std::move(text);
      break;
    case Last::kMethod:
      draft().methods.back().doc = std::move(text);
      break;
    case Last::kProperty:
      draft().properties.back().doc = std::move(text);
      break;
    case Last::kEvent:
      draft().events.back().doc = std::move(text);
      break;
  }
}

void BuilderBase::SetLossless() {
  if (last_ == Last::kProperty) {
    draft().properties.back().allows_lossless = true;
  } else if (last_ == Last::kEvent) {
    draft().events.back().allows_lossless = true;
  } else {
    Refuse("AllowLossless must follow a property or an event");
  }
}

void BuilderBase::SetPeek(std::function<Value(Object*)> peek) {
  draft().properties.back().peek = std::move(peek);
}

void* HeldProperty::Address(const Self& self) const {
  // Accessors can be moved to other classes, so each use checks that the ivar is there.
  const ClassData* owner = static_cast<ClassData*>(self.owner());
  for (const Ivar& ivar : std::span(owner->storage.ivars).subspan(owner->inherited_ivars)) {
    if (ivar.name == ivar_ && Inherits(IsaOf(self.object()), owner)) {
      return reinterpret_cast<std::byte*>(self.object()) + ivar.offset;
    }
  }
  throw Error(Code::kMisuse, ToString(self.ref()) + " has no ivar " + ivar_);
}

std::unique_lock<std::recursive_mutex> HeldProperty::Lock(const Self& self) const {
  static auto& stripes = *new std::array<std::recursive_mutex, 61>;
  if (!atomic_) return {};
  return std::unique_lock(
      stripes[reinterpret_cast<std::uintptr_t>(self.object()) % stripes.size()]);
}

}  // namespace internal

}  // namespace objwire
