// A value handle that reports the deletion of its value, and whether an asserting handle outlives it.
#include "shim.h"

#include "llvm/IR/Function.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/ValueHandle.h"

using namespace llvm;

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

void *irlint_handle_new(Value *value, void *state, DeletionHandle::Notify notify) {
  return new DeletionHandle(value, state, notify);
}

Value *irlint_handle_value(void *handle) { return *static_cast<DeletionHandle *>(handle); }

void irlint_handle_free(void *handle) { delete static_cast<DeletionHandle *>(handle); }

bool irlint_has_asserting_handle(Value *value) {
  bool found = false;
  if (value->hasValueHandle())
    forAssertingHandles(value, nullptr, [&](ValueHandleBase &) { found = true; });
  return found;
}
}
