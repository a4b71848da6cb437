"""Prints the C source of a library that is large enough to be read in parts.

climb() calls link_0, which calls link_1, and so on, each in another part of the code; the last calls back.
Two frames are too large for a stack copy, so only a walk in BPF gets through all of them.
"""

LINKS = 48
FILLERS_PER_LINK = 100


def filler(name: str, number: int) -> str:
    """Half are exported, and every fifth has no size."""
    size = f".size {name}, .-{name}" if number % 5 else ""
    export = f".globl {name}" if number % 2 else ""
    body = f".skip 100\n.cfi_adjust_cfa_offset {8 * (number % 97 + 1)}\n.skip 300"
    return f"{export}\n.type {name}, %function\n{name}:\n.cfi_startproc\n{body}\n.cfi_endproc\n{size}\n"


def assembly(text: str) -> str:
    return '__asm__(".text\\n' + text.replace("\n", "\\n") + '");'


def main() -> None:
    print("typedef int callback(void); static int link_end(callback *back) { return back() + 1; }")
    for link in reversed(range(LINKS)):
        callee = f"link_{link + 1}" if link + 1 < LINKS else "link_end"
        room = 300_000 if link in (10, 30) else 16 * (link + 1)
        print(
            f"{'static' if link % 2 else ''} __attribute__((noinline)) int link_{link}(callback *back)"
            f"{{ volatile char room[{room}]; room[0] = 1; return {callee}(back) + room[0]; }}"
        )
        numbers = range(link * FILLERS_PER_LINK, (link + 1) * FILLERS_PER_LINK)
        print(assembly("".join(filler(f"filler_{number}_{'x' * 200}", number) for number in numbers)))
    for name, size in (("long_sized", ".size long_sized, .-long_sized"), ("long_sizeless", "")):
        body = ".rept 30\n.skip 5000\n.cfi_adjust_cfa_offset 16\n.endr\n.skip 80000"
        print(assembly(f"{name}:\n.cfi_startproc\n{body}\n.cfi_endproc\n{size}\n"))
    print(assembly("long_without_cfi:\n.skip 100000\n.size long_without_cfi, .-long_without_cfi\n"))
    print("int climb(callback *back) { return link_0(back) + 1; }")


if __name__ == "__main__":
    main()
