// RUN: tensor-opt %s --split-input-file --verify-diagnostics

!b = memref<?xf32>
func.func @two_counts(%x: !b, %n: index) {
  // expected-error @below {{expected 1 count values, got 2}}
  %0 = kernel.buffer [2, 3] : !b
  return
}

// -----

!b = memref<?xf32>
func.func @shaped_buffer(%x: !b, %n: index) {
  // expected-error @below {{must be flat buffer}}
  %0 = kernel.buffer [4] : memref<4xf32>
  return
}

// -----

!b = memref<?xf32>
func.func @dynamic_frozen(%x: !b, %n: index) {
  // expected-error @below {{is frozen, so its count must be static}}
  %0 = kernel.buffer [%n] frozen : !b
  return
}

// -----

!b = memref<?xf32>
kernel.func @local_frozen(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  // expected-error @below {{is local to a kernel, so it cannot be frozen}}
  %0 = kernel.buffer [4] frozen : !b
}

// -----

!b = memref<?xf32>
func.func @upload(%x: memref<2xf32>) {
  // expected-error @below {{must take the result of a memref.get_global}}
  %0 = kernel.upload_constant %x to "cuda" : memref<2xf32>
  return
}

// -----

!b = memref<?xf32>
func.func @view_on_the_host(%x: !b, %n: index) {
  // expected-error @below {{expects parent op}}
  %0 = kernel.view %x[0] strides [1] : !b
  return
}

// -----

!b = memref<?xf32>
kernel.func @two_offsets(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  // expected-error @below {{expected 1 offset values, got 2}}
  %0 = kernel.index[0, 1] strides [1]
}

// -----

!b = memref<?xf32>
kernel.func @index_as_input(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.index[0] strides [1]
  %out = kernel.view %y[0] strides [1] : !b
  // expected-error @below {{needs the result of a kernel.view in 'ins'}}
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @view_as_causal(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  // expected-error @below {{needs the result of a kernel.index in 'causal'}}
  kernel.stage parallel [4] ins(%in) causal(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @too_few_strides(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  // expected-error @below {{has 2 loops, but an operand in 'ins' has 1 strides}}
  kernel.stage parallel [4, 4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @too_few_arguments(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  // expected-error @below {{needs a body that takes ('f32', 'f32')}}
  kernel.stage parallel [4] ins(%in, %in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @wrong_yield(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  // expected-error @below {{and yields ('f32')}}
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %n : index
  }
}

// -----

!b = memref<?xf32>
kernel.func @store_in_a_stage(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    // expected-error @below {{cannot be in a stage}}
    memref.store %a, %z[%n] : !b
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @moving_accumulator(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [8, 1] : !b
  %out = kernel.view %y[0] strides [8, 1] : !b
  // expected-error @below {{needs outputs with stride 0 along its reduction loops}}
  kernel.stage parallel [4] reduction [8] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  } identity [0.0 : f32] combiner {
  ^bb0(%p: f32, %q: f32):
    %sum = arith.addf %p, %q : f32
    kernel.yield %sum : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @no_combiner(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [8, 1] : !b
  %out = kernel.view %y[0] strides [1, 0] : !b
  // expected-error @below {{has reduction loops, so it needs a combiner}}
  kernel.stage parallel [4] reduction [8] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @identity_of_another_type(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [8, 1] : !b
  %out = kernel.view %y[0] strides [1, 0] : !b
  // expected-error @below {{an identity of the type of each output}}
  kernel.stage parallel [4] reduction [8] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  } identity [0 : i32] combiner {
  ^bb0(%p: f32, %q: f32):
    kernel.yield %p : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @combiner_of_one_value(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [8, 1] : !b
  %out = kernel.view %y[0] strides [1, 0] : !b
  // expected-error @below {{needs a combiner that takes ('f32', 'f32') and yields ('f32')}}
  kernel.stage parallel [4] reduction [8] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  } identity [0.0 : f32] combiner {
  ^bb0(%p: f32):
    kernel.yield %p : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @load_in_a_combiner(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [8, 1] : !b
  %out = kernel.view %y[0] strides [1, 0] : !b
  kernel.stage parallel [4] reduction [8] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  } identity [0.0 : f32] combiner {
  ^bb0(%p: f32, %q: f32):
    // expected-error @below {{cannot be in a combiner}}
    %0 = memref.load %z[%n] : !b
    kernel.yield %0 : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @two_elementwise_outputs(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  // expected-error @below {{has no reduction loops, so it needs one output and no combiner}}
  kernel.stage parallel [4] ins(%in) outs(%out, %out) {
  ^bb0(%a: f32):
    kernel.yield %a, %a : f32, f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @no_product(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [8, 1] : !b
  %out = kernel.view %y[0] strides [1, 0] : !b
  // expected-error @below {{must sum the product of two inputs}}
  kernel.stage matmul parallel [4] reduction [8] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  } identity [0.0 : f32] combiner {
  ^bb0(%p: f32, %q: f32):
    %sum = arith.addf %p, %q : f32
    kernel.yield %sum : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @swapped_operands(%x: !b, %y: !b, %z: !b, %n: index) shared 2 {
  %lhs = kernel.view %x[0] strides [8, 0, 1] : !b
  %rhs = kernel.view %x[0] strides [0, 1, 8] : !b
  %result = kernel.view %y[0] strides [8, 1, 0] : !b
  // expected-error @below {{its parallel loops must end with M}}
  kernel.stage matmul parallel [8, 8] reduction [8] ins(%rhs, %lhs) outs(%result) {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.mulf %a, %b : f32
    kernel.yield %0 : f32
  } identity [0.0 : f32] combiner {
  ^bb0(%p: f32, %q: f32):
    %sum = arith.addf %p, %q : f32
    kernel.yield %sum : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @unshared_rows(%x: !b, %y: !b, %z: !b, %n: index) shared 0 {
  %lhs = kernel.view %x[0] strides [8, 0, 1] : !b
  %rhs = kernel.view %x[0] strides [0, 1, 8] : !b
  %result = kernel.view %y[0] strides [8, 1, 0] : !b
  // expected-error @below {{its batch and M loops must be shared}}
  kernel.stage matmul parallel [8, 8] reduction [8] ins(%lhs, %rhs) outs(%result) {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.mulf %a, %b : f32
    kernel.yield %0 : f32
  } identity [0.0 : f32] combiner {
  ^bb0(%p: f32, %q: f32):
    %sum = arith.addf %p, %q : f32
    kernel.yield %sum : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @late_matmul(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %lhs = kernel.view %x[0] strides [8, 0, 1] : !b
  %rhs = kernel.view %x[0] strides [0, 1, 8] : !b
  %result = kernel.view %y[0] strides [8, 1, 0] : !b
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %z[0] strides [1] : !b
  kernel.stage parallel [8] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
  // expected-error @below {{the first stage of its kernel must be one}}
  kernel.stage matmul parallel [8, 8] reduction [8] ins(%lhs, %rhs) outs(%result) {
  ^bb0(%a: f32, %b: f32):
    %0 = arith.mulf %a, %b : f32
    kernel.yield %0 : f32
  } identity [0.0 : f32] combiner {
  ^bb0(%p: f32, %q: f32):
    %sum = arith.addf %p, %q : f32
    kernel.yield %sum : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @shares_too_many(%x: !b, %y: !b, %z: !b, %n: index) shared 2 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  // expected-error @below {{has fewer parallel loops than the 2 that its kernel shares}}
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @other_sizes(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  %last = kernel.view %z[0] strides [1] : !b
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
  // expected-error @below {{has other sizes in the shared loops than the first stage}}
  kernel.stage parallel [%n] ins(%in) outs(%last) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @two_writers(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
  // expected-error @below {{writes a buffer that its kernel writes elsewhere too}}
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @reads_a_neighbour(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  %next = kernel.view %y[1] strides [1] : !b
  %last = kernel.view %z[0] strides [1] : !b
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
  // expected-error @below {{reads what another iteration of the shared loops writes}}
  kernel.stage parallel [4] ins(%next) outs(%last) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @gathers_its_result(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  kernel.stage parallel [4] outs(%out) {
    // expected-error @below {{gathers from a buffer that its kernel writes}}
    %0 = memref.load %y[%n] : !b
    kernel.yield %0 : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @unwritten_local(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %local = kernel.buffer [4] : !b
  %in = kernel.view %local[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  // expected-error @below {{reads a local buffer that no earlier stage has written}}
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
kernel.func @stray_op(%x: !b, %y: !b, %z: !b, %n: index) shared 1 {
  %in = kernel.view %x[0] strides [1] : !b
  %out = kernel.view %y[0] strides [1] : !b
  // expected-error @below {{cannot be in a kernel that is not scheduled yet}}
  %0 = arith.addi %n, %n : index
  kernel.stage parallel [4] ins(%in) outs(%out) {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
}

// -----

!b = memref<?xf32>
func.func @empty_kernel(%x: !b, %n: index) {
  // expected-error @below {{must hold stages, or one}}
  kernel.region {
    %0 = arith.constant 0 : index
  }
  return
}

// -----

!b = memref<?xf32>
kernel.func @transfer_on_the_host(%x: !b, %y: !b, %z: !b, %n: index) shared 0 {
  // expected-error @below {{needs a kernel that is 'on' an accelerator}}
  kernel.transfer %n of %x[%n] to %y : !b
}

// -----

!b = memref<?xf32>
kernel.func @download_from_a_peer(%x: !b, %y: !b, %n: index) on "cuda" {
  // expected-error @below {{copies to the host from its kernel's own device}}
  kernel.transfer %n of %x[%n] to %y to_host from "cuda:1" : !b
}

// -----

!b = memref<?xf32>
kernel.func @serial_without_a_loop(%x: !b, %y: !b, %z: !b, %n: index) shared 0 {
  // expected-error @below {{must hold one scf.for, and nothing else}}
  kernel.serial {
    %0 = arith.constant 0 : index
  }
}

// -----

!b = memref<?xf32>
kernel.func @serial_with_a_copy(%x: !b, %y: !b, %z: !b, %n: index) shared 0 {
  kernel.serial {
    scf.for %i = %n to %n step %n {
      // expected-error @below {{cannot be in a kernel.serial}}
      memref.copy %x, %y : !b to !b
    }
  }
}

// -----

!b = memref<?xf32>
func.func @launch_of_a_function(%x: !b, %n: index) {
  // expected-error @below {{which is no kernel.func}}
  kernel.launch @launch_of_a_function(%x, %n) : !b, index
  return
}

// -----

!b = memref<?xf32>
kernel.func @takes_nothing() {
}
func.func @wrong_operands(%x: !b, %n: index) {
  // expected-error @below {{has other operands than @takes_nothing takes}}
  kernel.launch @takes_nothing(%x) : !b
  return
}

// -----

!b = memref<?xf32>
kernel.func @launches() {
  // expected-error @below {{belongs in the host's code}}
  kernel.launch @launches()
}

// -----

!b = memref<?xf32>
kernel.func @micro() {
}
func.func @calls(%x: !b, %n: index) {
  // expected-error @below {{belongs in a kernel.func}}
  kernel.call @micro()
  return
}

// -----

!b = memref<?xf32>
// expected-error @below {{cannot have results}}
"kernel.func"() <{function_type = () -> index, sym_name = "returns"}> ({
^bb0:
}) : () -> ()

// -----

func.func @float_keys(%x: memref<?xf32>, %order: memref<?xi64>, %n: index) {
  kernel.region {
    // expected-error @below {{needs keys of i32 or i64, and an order of i64}}
    kernel.sort %n by %n of %x[%n] places %n to %n into %order : memref<?xf32>, memref<?xi64>
  }
  return
}

// -----

func.func @scan_of_two_loops(%x: memref<?xf32>, %y: memref<?xf32>) {
  kernel.region {
    %in = kernel.view %x[0] strides [4, 1] : memref<?xf32>
    %out = kernel.view %y[0] strides [4, 1] : memref<?xf32>
    // expected-error @below {{is a scan, so it needs one reduction loop and one output}}
    kernel.stage scan parallel [] reduction [4, 4] ins(%in) outs(%out) {
    ^bb0(%a: f32):
      kernel.yield %a : f32
    } identity [0.0 : f32] combiner {
    ^bb0(%a: f32, %b: f32):
      kernel.yield %b : f32
    }
  }
  return
}

// -----

func.func @scan_in_company(%x: memref<?xf32>, %y: memref<?xf32>, %z: memref<?xf32>) {
  kernel.region {
    %in = kernel.view %x[0] strides [1] : memref<?xf32>
    %out = kernel.view %y[0] strides [1] : memref<?xf32>
    %copy = kernel.view %z[0] strides [1] : memref<?xf32>
    // expected-error @below {{is a scan, so it must be alone in its kernel}}
    kernel.stage scan parallel [] reduction [4] ins(%in) outs(%out) {
    ^bb0(%a: f32):
      kernel.yield %a : f32
    } identity [0.0 : f32] combiner {
    ^bb0(%a: f32, %b: f32):
      kernel.yield %b : f32
    }
    kernel.stage parallel [4] ins(%in) outs(%copy) {
    ^bb0(%a: f32):
      kernel.yield %a : f32
    }
  }
  return
}

// -----

func.func @attention_on_flat_views(%x: memref<?xf32>, %n: index, %scale: f32) {
  kernel.region {
    %v = kernel.view %x[0] strides [1] : memref<?xf32>
    // expected-error @below {{needs a view of 'f32' with 5 strides}}
    kernel.attention_grad sizes [%n, %n, %n, %n, %n, %n, %n] ins(%v, %v, %v, %v) outs(%v, %v, %v) scale %scale : f32
  }
  return
}

// -----

func.func @attention_without_batch_strides(%x: memref<?xf32>, %n: index, %scale: f32) {
  kernel.region {
    %v = kernel.view %x[0] strides [8, 1] : memref<?xf32>
    // expected-error @below {{needs a view of 'f32' with 3 strides}}
    kernel.attention sizes [%n, %n, %n, %n, %n] ins(%v, %v, %v) outs(%v) scale %scale : f32
  }
  return
}

// -----

func.func @attention_with_few_sizes(%x: memref<?xf32>, %n: index, %scale: f32) {
  kernel.region {
    %v = kernel.view %x[0] strides [1] : memref<?xf32>
    // expected-error @below {{needs at least the four sizes L, S, E and V}}
    kernel.attention sizes [%n, %n, %n] ins(%v, %v, %v) outs(%v) scale %scale : f32
  }
  return
}
