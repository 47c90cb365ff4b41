"""Prints a module in which something nests, with no brackets, to the depth that is given."""

import sys

kind, depth = sys.argv[1], int(sys.argv[2])
steps = range(1, depth + 1)
if kind == "attributes":
    print("#a0 = 1", *(f"#a{n} = [#a{n - 1}]" for n in steps), sep="\n")
    print(f"module attributes {{test.deep = #a{depth}}} {{}}")
elif kind == "types":
    print("!t0 = f32", *(f"!t{n} = tuple<!t{n - 1}>" for n in steps), sep="\n")
    print(f"func.func private @f(!t{depth})")
elif kind == "calls":
    print('#l0 = loc("f")', *(f"#l{n} = loc(callsite(#l{n - 1} at #l0))" for n in steps), sep="\n")
    print(f"module {{}} loc(#l{depth})")
else:
    terms = {"signs": "- " * depth + "d0", "quotients": "d0" + " floordiv s0" * depth}
    print(f"module attributes {{test.deep = affine_map<(d0)[s0] -> ({terms[kind]})>}} {{}}")
