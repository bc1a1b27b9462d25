#include "objwire/runtime/define.h"

#include <algorithm>
#include <array>

#include "objwire/runtime/internal/class_data.h"
#include "objwire/runtime/internal/shorter_selectors.h"

namespace objwire {
namespace internal {
namespace {

// Whether it is named as one of the runtime's hooks are, but was hardly meant as one: it has
// another signature, or is a function of the C++ class that knows nothing of Self.
bool IsMistakenHook(const MethodDraft& method) {
  const std::string& name = method.selector.name();
  if (method.local || !method.imp || name.contains(':') || !IsHook(method.selector, method.level))
    return false;
  const Signature& signature = *method.imp->code.declared;
  const bool returns_object = name == "alloc" || name == "init";
  return !signature.arguments.empty() ||
         signature.result->kind != (returns_object ? Kind::kObject : Kind::kVoid) ||
         (method.is_unaware && name != "load" && name != "initialize");
}

}  // namespace

BuilderBase::BuilderBase(Draft draft) : draft_(std::move(draft)) {}

BuilderBase::~BuilderBase() noexcept(false) {
  if (std::uncaught_exceptions() == exceptions_at_start_) Register();
}

Class BuilderBase::Register() {
  if (!draft_ || faulty_) return registered_;
  std::vector<MethodDraft> shorter;
  for (const MethodDraft& method : draft_->methods) shorter.append_range(ShorterMethods(method));
  // One that is refused must not be registered by the destructor.
  faulty_ = true;
  const std::size_t expected = draft_->methods.size() + shorter.size();
  for (MethodDraft& method : shorter) AddMethod(std::move(method));
  if (draft_->methods.size() == expected)
    registered_ = Submit(*std::exchange(draft_, std::nullopt));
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

bool BuilderBase::CountsArguments(const MethodDraft& method, std::size_t count) {
  return std::cmp_equal(std::ranges::count(method.selector.name(), ':'), count) ||
         method.argument_names.size() == count;
}

void BuilderBase::AddMethod(MethodDraft method) {
  if (IsMistakenHook(method)) {
    return Refuse(
        "the runtime sends " + method.selector.name() +
        " itself, so no other process may; give the method another selector, or use LocalMethod "
        "if it is meant as the runtime's hook");
  }
  const std::size_t names = method.argument_names.size();
  if (names != 0 && method.imp && names != method.imp->code.declared->arguments.size()) {
    Refuse(method.selector.name() + " has " + std::to_string(names) + " argument names, but is " +
           ToString(*method.imp->code.declared));
  }
  for (const MethodDraft& other : draft().methods) {
    if (other.selector == method.selector && other.level == method.level && other.imp &&
        method.imp) {
      return Refuse(method.selector.name() + " is defined twice; selectors cannot be overloaded");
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

void BuilderBase::SetDefaults(std::vector<Value> defaults) {
  if (last_ != Last::kMethod || !draft().methods.back().imp)
    return Refuse("Defaults must follow a method");
  MethodDraft& method = draft().methods.back();
  Signature signature = *method.imp->code.declared;
  const std::string context =
      "the defaults of " + method.selector.name() + " " + ToString(signature);
  if (defaults.size() > signature.arguments.size()) return Refuse(context + " are too many");
  signature.defaults = std::move(defaults);
  const std::size_t required = signature.arguments.size() - signature.defaults.size();
  const Result<void> checked = Try([&] {
    // `0.1` for a float means what it does in C++.
    for (std::size_t i = required; i < signature.arguments.size(); ++i) {
      double* real = signature.defaults[i - required].If<double>();
      if (real != nullptr && signature.arguments[i]->kind == Kind::kFloat)
        *real = static_cast<float>(*real);
    }
    FillDefaults(signature, required, TypedStorage(signature.arguments).data());
  });
  if (!checked.ok()) return Refuse(context + ": " + checked.error().message());
  method.imp->code.declared = &KeepSignature(std::move(signature));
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
