// Builds small modules out of parts of a large one, at a cost that depends on the parts alone.
#include "shim.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

struct Copier final : ValueMaterializer {
  Module &target;
  ValueToValueMapTy map;
  // The metadata stays shared: both modules live in one context.
  ValueMapper mapper{map, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals, nullptr, this};

  explicit Copier(Module &target) : target(target) {}

  // Declares a global at its first mention.
  Value *materialize(Value *value) override {
    // The label of a function whose body is not copied. That function's address stands in.
    if (auto *address = dyn_cast<BlockAddress>(value); address && !map.count(address->getBasicBlock())) {
      Function *function = address->getFunction();
      if (!map.count(function))
        map[function] = materialize(function);
      return map[function];
    }
    auto *source = dyn_cast<GlobalValue>(value);
    if (!source)
      return nullptr;
    auto linkage = source->hasExternalWeakLinkage() ? source->getLinkage() : GlobalValue::ExternalLinkage;
    GlobalValue *copy;
    if (auto *type = dyn_cast<FunctionType>(source->getValueType())) {
      auto *function = Function::Create(type, linkage, source->getAddressSpace(), source->getName(), &target);
      if (auto *original = dyn_cast<Function>(source)) {
        function->setAttributes(original->getAttributes());
        function->setCallingConv(original->getCallingConv());
      }
      copy = function;
    } else {
      auto *variable = new GlobalVariable(target, source->getValueType(), false, linkage, nullptr,
                                          source->getName(), nullptr, source->getThreadLocalMode(),
                                          source->getAddressSpace());
      if (auto *original = dyn_cast<GlobalVariable>(source)) {
        variable->setConstant(original->isConstant());
        variable->setAlignment(original->getAlign());
      }
      copy = variable;
    }
    copy->setVisibility(source->getVisibility());
    copy->setDSOLocal(source->isDSOLocal());
    if (source->hasDLLImportStorageClass())
      copy->setDLLStorageClass(source->getDLLStorageClass());
    return copy;
  }

  GlobalValue *shell(const GlobalValue &source) {
    GlobalValue *copy;
    if (auto *alias = dyn_cast<GlobalAlias>(&source)) {
      copy = GlobalAlias::create(alias->getValueType(), alias->getAddressSpace(), alias->getLinkage(),
                                 alias->getName(), &target);
      copy->copyAttributesFrom(alias);
    } else if (auto *ifunc = dyn_cast<GlobalIFunc>(&source)) {
      copy = GlobalIFunc::create(ifunc->getValueType(), ifunc->getAddressSpace(), ifunc->getLinkage(),
                                 ifunc->getName(), nullptr, &target);
    } else {
      copy = cast<GlobalValue>(mapper.mapValue(source));
      copy->setLinkage(source.getLinkage());
      if (auto *function = dyn_cast<Function>(copy))
        function->copyAttributesFrom(cast<Function>(&source));
      else
        cast<GlobalVariable>(copy)->copyAttributesFrom(cast<GlobalVariable>(&source));
      if (const Comdat *group = source.getComdat()) {
        Comdat *own = target.getOrInsertComdat(group->getName());
        own->setSelectionKind(group->getSelectionKind());
        cast<GlobalObject>(copy)->setComdat(own);
      }
    }
    map[&source] = copy;
    return copy;
  }

  void cloneBlocks(const Function &source, Function &copy) {
    for (auto [from, to] : zip(source.args(), copy.args()))
      map[&from] = &to;
    for (const BasicBlock &block : source)
      map[&block] = CloneBasicBlock(&block, map, "", &copy);
  }

  void fill(const GlobalValue &source, GlobalValue &copy) {
    if (auto *function = dyn_cast<Function>(&copy)) {
      for (BasicBlock &block : *function)
        for (Instruction &instruction : block)
          instruction.dropDbgRecords();
      mapper.remapFunction(*function);
    } else if (auto *variable = dyn_cast<GlobalVariable>(&copy)) {
      variable->setInitializer(mapper.mapConstant(*cast<GlobalVariable>(source).getInitializer()));
    } else {
      copy.setOperand(0, mapper.mapValue(*source.getOperand(0)));
    }
  }

  // Whether a tail call can be made may depend on its callee being defined here.
  void defineTailCallees(const Function &source) {
    for (const BasicBlock &block : source) {
      const CallInst *call = block.getTerminatingMustTailCall();
      const Function *callee = call ? call->getCalledFunction() : nullptr;
      if (!callee || callee->isDeclarationForLinker())
        continue;
      auto *stub = cast<Function>(mapper.mapValue(*callee));
      if (stub->isDeclaration()) {
        stub->setLinkage(callee->getLinkage());
        IRBuilder<>(BasicBlock::Create(target.getContext(), "", stub)).CreateUnreachable();
      }
    }
  }

  // An empty function for the subtarget of `model`, and a place that it can load from and store to.
  IRBuilder<> probe(const Function &model, FunctionType *type = nullptr) {
    LLVMContext &context = target.getContext();
    auto *function = Function::Create(type ? type : FunctionType::get(Type::getVoidTy(context), false),
                                      GlobalValue::ExternalLinkage, model.getAddressSpace(),
                                      "irlint_probe_" + Twine(target.size()), &target);
    function->addFnAttrs(AttrBuilder(context, model.getAttributes().getFnAttrs()));
    for (auto kind : {Attribute::Memory, Attribute::NoReturn, Attribute::AllocSize, Attribute::AllocKind,
                      Attribute::Naked, Attribute::AlwaysInline, Attribute::Speculatable})
      function->removeFnAttr(kind);
    return IRBuilder<>(BasicBlock::Create(context, "", function));
  }

  Function *standIn(FunctionType *type, unsigned addressSpace, unsigned convention) {
    auto *callee = Function::Create(type, GlobalValue::ExternalLinkage, addressSpace, "irlint_callee_" + Twine(target.size()), &target);
    callee->setCallingConv(convention);
    return callee;
  }

  static Value *place(IRBuilder<> &builder) {
    return ConstantExpr::getIntToPtr(builder.getInt32(4096), builder.getPtrTy());
  }
  static Value *opaque(IRBuilder<> &builder, Type *type) {
    return builder.CreateLoad(type, place(builder), true);
  }
  static void keep(IRBuilder<> &builder, Value *value) {
    if (value->getType()->isSized())
      builder.CreateStore(value, place(builder), true);
  }
};

extern "C" {

Module *irlint_module_like(const Module *source, bool withAssembly) {
  auto *module = new Module(source->getModuleIdentifier(), source->getContext());
  module->setTargetTriple(source->getTargetTriple());
  module->setDataLayout(source->getDataLayout());
  if (withAssembly)
    module->setModuleInlineAsm(source->getModuleInlineAsm());
  SmallVector<Module::ModuleFlagEntry, 8> flags;
  source->getModuleFlagsMetadata(flags);
  for (const Module::ModuleFlagEntry &flag : flags)
    if (!isa<MDNode>(flag.Val)) // A node may name globals of the source.
      module->addModuleFlag(flag.Behavior, flag.Key->getString(), flag.Val);
  return module;
}

Copier *irlint_copier_new(Module *target) { return new Copier(*target); }
void irlint_copier_free(Copier *copier) { delete copier; }

void irlint_copy_definitions(Copier *copier, const GlobalValue *const *first, size_t count) {
  ArrayRef<const GlobalValue *> sources(first, count);
  SmallVector<GlobalValue *> copies;
  for (const GlobalValue *source : sources)
    copies.push_back(copier->shell(*source));
  for (auto [source, copy] : zip(sources, copies))
    if (auto *function = dyn_cast<Function>(source))
      copier->cloneBlocks(*function, *cast<Function>(copy));
  for (auto [source, copy] : zip(sources, copies))
    copier->fill(*source, *copy);
  for (const GlobalValue *source : sources)
    if (auto *function = dyn_cast<Function>(source))
      copier->defineTailCallees(*function);
}

// Repeats the instructions on opaque values, except for the operands that `keeps` picks.
void irlint_probe_operations(Copier *copier, const Instruction *const *first, size_t count,
                             bool (*keeps)(const Instruction *, unsigned), bool anonymous) {
  IRBuilder<> builder = copier->probe(*first[0]->getFunction());
  Function *function = builder.GetInsertBlock()->getParent();
  // What any function of this kind needs is a matter for the frame probe.
  function->setDoesNotThrow();
  function->removeFnAttr(Attribute::UWTable);
  function->removeFnAttr(Attribute::StackProtectReq);
  const DataLayout &layout = copier->target.getDataLayout();
  SmallDenseMap<const Value *, Value *> loaded;
  SmallVector<Instruction *, 2> copies;
  for (const Instruction *source : ArrayRef(first, count)) {
    Instruction *copy;
    if (auto *call = dyn_cast<CallBase>(source)) {
      SmallVector<Value *> arguments(call->args());
      Value *callee = call->getCalledOperand();
      if (auto *assembly = dyn_cast<InlineAsm>(callee); assembly && anonymous)
        callee = InlineAsm::get(assembly->getFunctionType(), "", assembly->getConstraintString(), true);
      else if (anonymous && isa<Constant>(callee))
        callee = copier->standIn(call->getFunctionType(), callee->getType()->getPointerAddressSpace(), call->getCallingConv());
      CallInst *plain = CallInst::Create(call->getFunctionType(), callee, arguments);
      plain->setAttributes(call->getAttributes());
      plain->setCallingConv(call->getCallingConv());
      plain->copyIRFlags(call);
      if (isa<MemIntrinsic>(call))
        for (unsigned index = 0; index < (isa<MemTransferInst>(call) ? 2u : 1u); index++) {
          Align known = std::max(call->getParamAlign(index).valueOrOne(),
                                 arguments[index]->getPointerAlignment(layout));
          plain->removeParamAttr(index, Attribute::Alignment);
          plain->addParamAttr(index, Attribute::getWithAlignment(call->getContext(), known));
        }
      copy = plain;
    } else {
      copy = source->clone();
      copy->setDebugLoc(DebugLoc());
    }
    for (Use &operand : copy->operands()) {
      bool callee = isa<CallInst>(copy) && cast<CallInst>(copy)->isCallee(&operand);
      if (callee ? isa<Constant, InlineAsm>(operand.get()) : keeps(source, operand.getOperandNo())) {
        if (!callee || !anonymous)
          operand.set(copier->mapper.mapValue(*operand.get()));
        continue;
      }
      Value *&substitute = loaded[operand.get()];
      if (!substitute)
        substitute = Copier::opaque(builder, operand->getType());
      operand.set(substitute);
    }
    copies.push_back(builder.Insert(copy));
  }
  // A target may have an atomic operation only in a form that returns nothing.
  for (auto [source, copy] : zip(ArrayRef(first, count), copies))
    if (!source->isAtomic() || !source->use_empty())
      Copier::keep(builder, copy);
  builder.CreateRetVoid();
}

// A function that uses each parameter and returns a value, with the signature of `model`.
void irlint_probe_signature(Copier *copier, const Function *model) {
  IRBuilder<> builder = copier->probe(*model, model->getFunctionType());
  Function *function = builder.GetInsertBlock()->getParent();
  LLVMContext &context = function->getContext();
  function->setCallingConv(model->getCallingConv());
  function->addRetAttrs(AttrBuilder(context, model->getAttributes().getRetAttrs()));
  for (Argument &parameter : function->args()) {
    unsigned index = parameter.getArgNo();
    function->addParamAttrs(index, AttrBuilder(context, model->getAttributes().getParamAttrs(index)));
    if (!parameter.hasSwiftErrorAttr())
      Copier::keep(builder, &parameter);
  }
  Type *result = function->getReturnType();
  builder.CreateRet(result->isVoidTy() ? nullptr : Copier::opaque(builder, result));
}

// A function like `model` with a buffer of this size on its stack.
void irlint_probe_frame(Copier *copier, const Function *model, uint64_t bytes) {
  IRBuilder<> builder = copier->probe(*model);
  if (model->getCallingConv() == CallingConv::AMDGPU_KERNEL) // Only a kernel's frame has a limit.
    builder.GetInsertBlock()->getParent()->setCallingConv(model->getCallingConv());
  if (bytes)
    Copier::keep(builder, builder.CreateAlloca(ArrayType::get(builder.getInt8Ty(), bytes)));
  builder.CreateRetVoid();
}

// An empty function with only those attributes of `model` that choose its subtarget.
void irlint_probe_subtarget(Copier *copier, const Function *model) {
  IRBuilder<> builder = copier->probe(*model);
  Function *function = builder.GetInsertBlock()->getParent();
  function->setAttributes({});
  for (StringRef key : {"target-cpu", "tune-cpu", "target-features"})
    if (model->hasFnAttribute(key))
      function->addFnAttr(model->getFnAttribute(key));
  builder.CreateRetVoid();
}

// A call with the arguments of `model`, in the given calling convention.
void irlint_probe_call(Copier *copier, const Function *model, unsigned convention) {
  IRBuilder<> builder = copier->probe(*model);
  SmallVector<Value *> arguments;
  for (Type *type : model->getFunctionType()->params())
    arguments.push_back(Copier::opaque(builder, type));
  Function *callee = copier->standIn(model->getFunctionType(), model->getAddressSpace(), convention);
  CallInst *call = builder.CreateCall(callee, arguments);
  call->setCallingConv(convention);
  Copier::keep(builder, call);
  builder.CreateRetVoid();
}
}
