"""Writes correct bindings between C and Rust, in both directions, for random structures.

Usage: bindings.py SEED COUNT
"""

import random
import sys
from pathlib import Path

SCALARS = {
    "signed char": "i8",
    "unsigned char": "u8",
    "short": "i16",
    "int": "i32",
    "unsigned": "u32",
    "long long": "i64",
    "float": "f32",
    "double": "f64",
    "_Bool": "bool",
    "void *": "*mut u8",
}
choose = random.Random(int(sys.argv[1]))
c, rust = ["void keep(void *);"], ['unsafe extern "C" { fn keep(_: *mut u8); }']


def new_type() -> tuple[str, str]:
    if choose.random() < 0.4:
        return choose.choice(list(SCALARS.items()))
    name, kinds = f"S{len(c)}", choose.choice([list(SCALARS), list(SCALARS), ["float"], ["float", "double"]])
    members = [(kind, choose.choice([0, 0, 0, 0, 3, 20])) for kind in choose.choices(kinds, k=choose.randint(1, 4))]
    in_c = "".join(f"{kind} m{at}{f'[{count}]' if count else ''}; " for at, (kind, count) in enumerate(members))
    in_rust = [f"[{SCALARS[kind]}; {count}]" if count else SCALARS[kind] for kind, count in members]
    c.append(f"typedef struct {{ {in_c}}} {name};")
    rust.append(f"#[repr(C)] pub struct {name}({', '.join(in_rust)}); impl Copy for {name} {{}} cloned!({name});")
    return name, name


for number in range(int(sys.argv[2])):
    (c_result, rust_result), *types = (new_type() for _ in range(choose.randint(1, 7)))
    names = [f"p{at}" for at in range(len(types))]
    c_list = ", ".join(f"{kind} {name}" for (kind, _), name in zip(types, names, strict=True)) or "void"
    rust_list = ", ".join(f"mut {name}: {kind}" for (_, kind), name in zip(types, names, strict=True))
    c.append(f"{c_result} in_rust{number}({c_list});")
    kept = "".join(f"keep(&{name}); " for name in names)
    call = f"{c_result} r = in_rust{number}({', '.join(names)});"
    c.append(f"{c_result} in_c{number}({c_list}) {{ {kept}{call} keep(&r); return r; }}")
    rust.append(f'unsafe extern "C" {{ fn in_c{number}({rust_list.replace("mut p", "p")}) -> {rust_result}; }}')
    kept = "".join(f"keep(&raw mut {name} as *mut u8); " for name in names)
    rust.append(
        f'#[no_mangle] pub unsafe extern "C" fn in_rust{number}({rust_list}) -> {rust_result} {{ '
        f"{kept}let mut r = in_c{number}({', '.join(names)}); keep(&raw mut r as *mut u8); r }}"
    )
Path("side.c").write_text("\n".join(c))
Path("structures.rs").write_text("\n".join(rust))
