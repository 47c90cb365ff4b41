#include "tenon/Target/Target.h"

#include <mutex>

using namespace llvm;

namespace tenon {

namespace {
struct DelegatedModule : LoadedModule {
  void trim() const override { delegate->trim(); }

  std::unique_ptr<runtime::Delegate> delegate;
};

struct Registry {
  const Target *find(StringRef name) const {
    for (const std::unique_ptr<Target> &target : targets)
      if (target->getName() == name)
        return target.get();
    return nullptr;
  }

  std::mutex mutex;
  std::vector<std::unique_ptr<Target>> targets;
};
} // namespace

std::unique_ptr<LoadedModule>
LoadedModule::of(std::unique_ptr<runtime::Delegate> delegate,
                 std::vector<runtime::Signature> signatures) {
  auto loaded = std::make_unique<DelegatedModule>();
  for (runtime::Signature &signature : signatures)
    loaded->functions.emplace_back(std::move(signature), *delegate);
  loaded->delegate = std::move(delegate);
  return loaded;
}

/// It is never destroyed, since another thread may compile while the process
/// ends.
static Registry &getRegistry() {
  static auto *registry = new Registry;
  return *registry;
}

bool registerTarget(std::unique_ptr<Target> target) {
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  if (registry.find(target->getName()))
    return false;
  registry.targets.push_back(std::move(target));
  return true;
}

const Target *lookupTarget(StringRef name) {
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  return registry.find(name);
}

SmallVector<const Target *> getTargets() {
  Registry &registry = getRegistry();
  std::scoped_lock lock(registry.mutex);
  SmallVector<const Target *> all;
  for (const std::unique_ptr<Target> &target : registry.targets)
    all.push_back(target.get());
  return all;
}

} // namespace tenon
