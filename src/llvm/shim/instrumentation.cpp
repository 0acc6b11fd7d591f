// Observes the passes of the new pass manager. src/llvm/instrumentation.rs explains skimming.
#include "shim.h"
#include "unit.h"

#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/PrettyStackTrace.h"

using namespace llvm;

enum class UnitKind : uint8_t { Unknown, Module, Scc, Function };

struct RawUnit {
  UnitKind kind;
  const void *pointer;
};

struct ObserverCallbacks {
  void *state;
  void (*before)(void *, Bytes passClass, RawUnit);
  void (*after)(void *, bool isDeleted, bool changed);
  void (*analysesCleared)(void *, Bytes name);
  // A skimmed function has changed. The answer says whether to call `afterSkimmed` when the pass has ended.
  bool (*hasNews)(void *, const Function *);
  void (*afterSkimmed)(void *, Bytes passClass, const Function *, bool changed);
  void (*drop)(void *);
};

// It lives as long as the host's callbacks do.
struct Observation {
  ObserverCallbacks observer;
  PassInstrumentationCallbacks &host;
  // What the passes on a skimmed function get, in place of the host's.
  PassInstrumentationCallbacks quiet;
  bool skims = false;
  StringRef lastOptionalPass;

  Observation(ObserverCallbacks observer, PassInstrumentationCallbacks &host) : observer(observer), host(host) {}
  ~Observation() { observer.drop(observer.state); }

  // Whether the only callback in the host's that is not ours is the usual one, for `optnone`.
  bool isHostQuiet() const {
    return host.ShouldRunOptionalPassCallbacks.size() == 1 && host.BeforeNonSkippedPassCallbacks.size() == 1 &&
           host.AfterPassCallbacks.size() == 1 && host.AfterPassInvalidatedCallbacks.size() == 1 &&
           host.AnalysesClearedCallbacks.size() == 1 && host.BeforeSkippedPassCallbacks.empty() &&
           host.BeforeAnalysisCallbacks.empty() && host.AfterAnalysisCallbacks.empty() &&
           host.AnalysisInvalidatedCallbacks.empty();
  }

  void awaitEnd() {
    if (quiet.AfterPassCallbacks.empty())
      quiet.registerAfterPassCallback([this](StringRef name, const Any &unit, const PreservedAnalyses &kept) {
        observer.afterSkimmed(observer.state, name, functionOf(unit), !kept.areAllPreserved());
        // This destroys the running callback, so nothing may follow it.
        quiet.AfterPassCallbacks.clear();
      });
  }
};

namespace {

using Invalidator = FunctionAnalysisManager::Invalidator;

// A pass manager takes its callbacks from this result, and asks it after each change whether it is still valid.
struct SkimmedResult final
    : detail::AnalysisResultModel<Function, PassInstrumentationAnalysis, PassInstrumentation, Invalidator> {
  Observation &owner;

  explicit SkimmedResult(Observation &owner) : AnalysisResultModel(&owner.quiet), owner(owner) {}
  bool invalidate(Function &function, const PreservedAnalyses &, Invalidator &) override {
    if (owner.observer.hasNews(owner.observer.state, &function))
      owner.awaitEnd();
    return false;
  }
};

// Stands in front of the host's PassInstrumentationAnalysis for functions.
struct SkimmingAnalysis final : FunctionAnalysisManager::PassConceptT {
  Observation &owner;
  std::unique_ptr<AnalysisPassConcept> host;

  SkimmingAnalysis(Observation &owner, std::unique_ptr<AnalysisPassConcept> host) : owner(owner), host(std::move(host)) {}
  StringRef name() const override { return host->name(); }
  std::unique_ptr<FunctionAnalysisManager::ResultConceptT> run(Function &function, FunctionAnalysisManager &all) override {
    if (owner.skims && owner.isHostQuiet())
      return std::make_unique<SkimmedResult>(owner);
    return host->run(function, all);
  }
};

// Each `any_cast` would ask for the type again, by a virtual call.
template <typename Unit> const Unit *unitIf(const Any &unit, const void *type) {
  using Pointer = const Unit *;
  return type == &Any::TypeId<Pointer>::Id ? static_cast<Any::StorageImpl<Pointer> &>(*unit.Storage).Value : nullptr;
}

RawUnit unitOf(const Any &unit) {
  const void *type = unit.Storage->id();
  if (auto *scc = unitIf<LazyCallGraph::SCC>(unit, type))
    return {UnitKind::Scc, scc};
  if (auto *function = unitIf<Function>(unit, type))
    return {UnitKind::Function, function};
  if (auto *loop = unitIf<Loop>(unit, type))
    return {UnitKind::Function, loop->getHeader()->getParent()};
  if (auto *module = unitIf<Module>(unit, type))
    return {UnitKind::Module, module};
  return {UnitKind::Unknown, nullptr};
}

} // namespace

extern "C" {

bool irlint_is_instrumented(PassBuilder *builder) { return builder->getPassInstrumentationCallbacks(); }

TargetMachine *irlint_builder_machine(PassBuilder *builder) { return builder->TM; }

Bytes irlint_pass_name(Observation *observation, Bytes passClass) {
  return observation->host.getPassNameForClassName(passClass.text());
}

// For when the host's own names are gone. It knows only the passes of LLVM itself.
void irlint_builtin_pass_name(Bytes passClass, Sink out) {
  PassInstrumentationCallbacks callbacks;
  PassBuilder builder(nullptr, PipelineTuningOptions(), std::nullopt, &callbacks);
  out(callbacks.getPassNameForClassName(passClass.text()));
}

// The builder must have callbacks.
Observation *irlint_observe(PassBuilder *builder, ObserverCallbacks observer) {
  PassInstrumentationCallbacks &host = *builder->getPassInstrumentationCallbacks();
  auto owner = std::make_unique<Observation>(observer, host);
  Observation *own = owner.get();
  host.registerBeforeNonSkippedPassCallback([own](StringRef name, const Any &unit) {
    own->observer.before(own->observer.state, name, unitOf(unit));
  });
  host.registerAfterPassCallback([own](StringRef, const Any &, const PreservedAnalyses &kept) {
    own->observer.after(own->observer.state, false, !kept.areAllPreserved());
  });
  host.registerAfterPassInvalidatedCallback([own = std::move(owner)](StringRef, const PreservedAnalyses &) {
    own->observer.after(own->observer.state, true, true);
  });
  for (PassInstrumentationCallbacks *callbacks : {&host, &own->quiet})
    callbacks->registerAnalysesClearedCallback(
        [own](StringRef name) { own->observer.analysesCleared(own->observer.state, name); });

  own->quiet.registerShouldRunOptionalPassCallback([own](StringRef name, Any &&unit) {
    own->lastOptionalPass = name;
    // Its `operator()` would move the unit into a parameter, and destroy that.
    auto &host = own->host.ShouldRunOptionalPassCallbacks.front();
    return host.getCallPtr()(host.getCalleePtr(), name, unit);
  });
  // A stack dump asks for these. The host fills its own table in when it is first asked.
  own->quiet.registerClassToPassNameCallback([own] {
    own->host.getPassNameForClassName("irlint");
    own->quiet.ClassToPassName = own->host.ClassToPassName;
  });
  builder->registerAnalysisRegistrationCallback([own](FunctionAnalysisManager &analyses) {
    auto &analysis = analyses.AnalysisPasses[PassInstrumentationAnalysis::ID()];
    analysis = std::make_unique<SkimmingAnalysis>(*own, std::move(analysis));
  });
  return own;
}

// It holds for each function from its first pass on.
void irlint_set_skimming([[maybe_unused]] Observation *observation, [[maybe_unused]] bool skims) {
  // With assertions, LLVM adds callbacks of its own while the passes run.
#ifdef NDEBUG
  observation->skims = skims;
#endif
}

void irlint_await_end(Observation *observation) { observation->awaitEnd(); }

Bytes irlint_last_optional_pass(Observation *observation) { return observation->lastOptionalPass; }

// Each running pass manager has its own. Null if LLVM was built to keep no stack dump.
const void *irlint_stack_entry() { return SavePrettyStackState(); }

const Function *irlint_scc_function(const LazyCallGraph::SCC *scc, size_t index) {
  return index < size_t(scc->size()) ? &(scc->begin() + index)->getFunction() : nullptr;
}
}
