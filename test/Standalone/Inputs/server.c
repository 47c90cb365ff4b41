// What a server does: it finds a model with dlsym, asks what that takes, and
// unloads it.

#include "named.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#define FIND(name) ((__typeof__(&(name)))dlsym(library, #name))

static void print(const TenonParameter *parameter) {
  printf("%s: rank %d, %lld to %lld%s\n", parameter->name, (int)parameter->rank,
         (long long)parameter->minSizes[0], (long long)parameter->maxSizes[0],
         parameter->isMutated ? ", updated" : "");
}

static void pick(void *library, int64_t index, int64_t size) {
  float table[16] = {0, 10, 20, 30}, total = 0;
  int64_t one = 1;
  TenonValue arguments[3], results[1];
  arguments[own_pick_arg_table] = tenonTensor(TenonFloat32, 1, &size, table);
  arguments[own_pick_arg_row_ids] = tenonTensor(TenonInt64, 1, &one, &index);
  arguments[own_pick_arg_total] = tenonTensor(TenonFloat32, 1, &one, &total);
  const char *error = FIND(own_pick)(arguments, results);
  printf("code %d: %s\n", (int)FIND(own_error_code)(), error ? error : "");
  if (error)
    return;
  printf("%g\n", *(const float *)results[own_pick_result_rows].data);
  FIND(own_free)(results[own_pick_result_rows].data);
}

int main(int count, char **arguments) {
  void *library = count > 1 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  if (!library)
    return 1;
  const TenonSignature *signature = FIND(own_signature)("pick");
  for (size_t index = 0; index < signature->argumentCount; ++index)
    print(&signature->arguments[index]);
  print(&signature->results[0]);
  pick(library, 9, 4);
  pick(library, 0, 16);
  FIND(own_trim)();
  FIND(own_unload)();
  pick(library, 2, 4);
  dlclose(library);
  puts(dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD) ? "loaded" : "unloaded");
  fflush(stdout);
  // A handler that the library left behind would crash.
  return fork() < 0;
}
