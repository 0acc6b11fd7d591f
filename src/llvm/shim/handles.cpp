// A value handle that reports the deletion of its value, and whether an asserting handle outlives it.
#include "shim.h"

#include "llvm/IR/Value.h"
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

struct DeletionHandle final : CallbackVH {
  // Answers whether to clear the asserting handles, so that LLVM does not abort. May free this handle.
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
    if (notify(state, value, !asserting.empty()))
      for (ValueHandleBase *handle : asserting)
        *handle = nullptr;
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
