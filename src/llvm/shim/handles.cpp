// Value handles: weak ones, and one that reports a deletion and whether an asserting handle outlives the value.
#include "shim.h"

#include "llvm/IR/Function.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/Instruction.h"
#include "llvm/IR/ValueHandle.h"

using namespace llvm;

struct RawUseHead {
  const ValueHandleBase *handle;
  const void *firstUse;
};

namespace {

// Visits the asserting handles on `value` that come before `end`.
template <typename Visit> void forAssertingHandles(Value *value, ValueHandleBase *end, Visit visit) {
  WeakVH head(value); // A new handle goes to the front of the list.
  for (ValueHandleBase *handle = head.Next, *next; handle != end; handle = next) {
    next = handle->Next;
    if (handle->getKind() == ValueHandleBase::Assert)
      visit(*handle);
  }
}

// What the asserting handles on an erased global point at from then on. Null would not do: a handle
// may be a key in a map, and a map asserts that its keys differ. The handles may outlive their
// module's context, so the stand-in has another, and neither is ever freed.
Value *standInFor(Value *erased) {
  thread_local LLVMContext *context = new LLVMContext;
  if (isa<Function>(erased))
    return Function::Create(FunctionType::get(Type::getVoidTy(*context), false), GlobalValue::ExternalLinkage, 0);
  return new GlobalVariable(Type::getInt8Ty(*context), false, GlobalValue::ExternalLinkage);
}

struct DeletionHandle final : CallbackVH {
  // Answers whether to take the asserting handles off the value, so that LLVM does not abort. May free this handle.
  using Notify = bool (*)(void *state, Value *, bool asserted);
  void *state;
  Notify notify;

  // Joins the list at its end, so that every other callback has had its turn before this one.
  DeletionHandle(Value *value, void *state, Notify notify)
      : CallbackVH(value), state(state), notify(notify) {
    ValueHandleBase *last = this;
    while (last->Next)
      last = last->Next;
    if (last != this) {
      RemoveFromUseList();
      Next = nullptr;
      setPrevPtr(&last->Next);
      last->Next = this;
    }
  }

  void deleted() override {
    Value *value = getValPtr();
    SmallVector<ValueHandleBase *, 2> asserting;
    // Stops here: the next handle is LLVM's own iterator, whose kind is Assert too.
    forAssertingHandles(value, this, [&](ValueHandleBase &handle) { asserting.push_back(&handle); });
    setValPtr(nullptr);
    if (!notify(state, value, !asserting.empty()) || asserting.empty())
      return;
    Value *standIn = standInFor(value);
    for (ValueHandleBase *handle : asserting)
      *handle = standIn;
  }
};

} // namespace

extern "C" {

ValueHandleBase *irlint_deletion_handle_new(Value *value, void *state, bool (*notify)(void *, Value *, bool asserted)) {
  return new DeletionHandle(value, state, notify);
}

void irlint_deletion_handle_free(ValueHandleBase *handle) { delete static_cast<DeletionHandle *>(handle); }

ValueHandleBase *irlint_weak_handle_new(Value *value) { return new WeakVH(value); }

void irlint_weak_handle_free(ValueHandleBase *handle) { delete static_cast<WeakVH *>(handle); }

ValueHandleBase *irlint_tracking_handle_new(Value *value) { return new WeakTrackingVH(value); }

void irlint_tracking_handle_free(ValueHandleBase *handle) { delete static_cast<WeakTrackingVH *>(handle); }

bool irlint_handle_has_constant(const ValueHandleBase *handle) { return isa_and_present<Constant>(handle->getValPtr()); }

// Null if the value has been deleted, or is a global or an instruction that is in no module.
const Module *irlint_handle_module(const ValueHandleBase *handle) {
  if (auto *global = dyn_cast_or_null<GlobalValue>(handle->getValPtr()))
    return global->getParent();
  auto *instruction = dyn_cast_or_null<Instruction>(handle->getValPtr());
  const BasicBlock *block = instruction ? instruction->getParent() : nullptr;
  return block && block->getParent() ? block->getModule() : nullptr;
}

Value *irlint_handle_value(const ValueHandleBase *handle) { return handle->getValPtr(); }

const void *irlint_handle_first_use(const ValueHandleBase *handle) {
  Value *value = handle->getValPtr();
  return value ? value->UseList : nullptr;
}

bool irlint_has_other_first_use(const RawUseHead *heads, size_t count) {
  auto hasChanged = [](const RawUseHead &head) { return irlint_handle_first_use(head.handle) != head.firstUse; };
  return std::any_of(heads, heads + count, hasChanged);
}

bool irlint_has_asserting_handle(Value *value) {
  bool found = false;
  if (value->hasValueHandle())
    forAssertingHandles(value, nullptr, [&](ValueHandleBase &) { found = true; });
  return found;
}
}
