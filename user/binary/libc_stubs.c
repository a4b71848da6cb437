#include "binary/libc_stubs.h"

#include "binary/symtab.h"

#define LONGEST_PATTERN 64
#define CHUNK (32 << 10)
/* A real library has two or three. */
#define MAX_STUBS 16
/* So many bytes at the start of each pattern have no wildcard. */
#define KEY_SIZE 4

enum stack_state {
	NO_MORE_ROWS,
	FRAMELESS,
	PARENT_OR_CHILD, /* From the return of clone until the branch that tells the two apart. */
	NO_CALLER,
	RETURN_IN_RDX,
};

#ifdef ARCH_X86_64
#define NO_FRAME .cfa_register = ARCH_SP, .cfa_offset = 8, .ra_register = RA_ON_STACK, .ra_offset = -8
#else
#define NO_FRAME .cfa_register = ARCH_SP, .ra_register = ARCH_LR
#endif

static const struct unwind_rule rules[] = {
        [FRAMELESS] = {.kind = RULE_FRAME, NO_FRAME},
        [PARENT_OR_CHILD] = {.kind = RULE_CLONE, NO_FRAME},
        [NO_CALLER] = {.kind = RULE_OUTERMOST},
        [RETURN_IN_RDX] = {.kind = RULE_FRAME, .cfa_register = ARCH_SP, .ra_register = 1},
};

/* A question mark stands for any byte. */
#define BYTES(text) text, sizeof(text) - 1

static const struct pattern {
	const char *bytes;
	u8 size;
	bool is_whole_function;
	struct {
		u8 offset;
		u8 state;
	} rows[LIBC_STUB_MAX_ROWS + 1];
} patterns[] = {
#ifdef ARCH_X86_64
        /* glibc's clone and clone3: syscall; test %rax, %rax; jl; jz; ret */
        {BYTES("\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3"),
         false,
         {{0, FRAMELESS}, {2, PARENT_OR_CHILD}, {9, FRAMELESS}}},
        /* musl's clone: moves of the arguments; syscall; test %eax, %eax; jnz; the child's call and exit. */
        {BYTES("\x31\xc0\xb0\x38\x49\x89\xfb\x48\x89\xd7\x4c\x89\xc2\x4d\x89\xc8\x4c\x8b\x54\x24\x08\x4d\x89"
               "\xd9"
               "\x48\x83\xe6\xf0\x48\x83\xee\x08\x48\x89\x0e\x0f\x05\x85\xc0\x75\x0f"
               "\x31\xed\x5f\x41\xff\xd1\x89\xc7\x31\xc0\xb0\x3c\x0f\x05\xf4"),
         true,
         {{0, FRAMELESS}, {37, PARENT_OR_CHILD}, {41, NO_CALLER}}},
        /* musl's vfork: pop %rdx; mov $58, %eax; syscall; push %rdx; mov %rax, %rdi; jmp */
        {BYTES("\x5a\xb8\x3a\0\0\0\x0f\x05\x52\x48\x89\xc7\xe9????"),
         true,
         {{0, FRAMELESS}, {1, RETURN_IN_RDX}, {9, FRAMELESS}}},
        /* musl's __unmapself, in which a thread unmaps its own stack and exits. */
        {BYTES("\xb8\x0b\0\0\0\x0f\x05\x48\x31\xff\xb8\x3c\0\0\0\x0f\x05"),
         true,
         {{0, FRAMELESS}, {7, NO_CALLER}}},
#else
#define CLONE "\x88\x1b\x80\xd2\x01\0\0\xd4"                        /* mov x8, #220; svc #0 */
#define CLONE3 "\x68\x36\x80\xd2\x01\0\0\xd4"                       /* mov x8, #435; svc #0 */
#define EXIT "\xa8\x0b\x80\xd2\x01\0\0\xd4"                         /* mov x8, #93; svc #0 */
#define GLIBC_BRANCHES "\x1f\0\0\xf1???\x54???\x54\xc0\x03\x5f\xd6" /* cmp x0, #0; b.eq; b.lt; ret */
#define MUSL_BRANCH "\x40\0\0\xb4\xc0\x03\x5f\xd6"                  /* cbz x0; ret */
#define MUSL_CALL "\xe1\x03\xc1\xa8\x20\0\x3f\xd6"                  /* ldp x1, x0, [sp], #16; blr x1 */
        {BYTES(CLONE GLIBC_BRANCHES), false, {{0, FRAMELESS}, {8, PARENT_OR_CHILD}, {16, FRAMELESS}}},
        {BYTES(CLONE3 GLIBC_BRANCHES), false, {{0, FRAMELESS}, {8, PARENT_OR_CHILD}, {16, FRAMELESS}}},
        {BYTES(CLONE MUSL_BRANCH MUSL_CALL EXIT),
         false,
         {{0, FRAMELESS}, {8, PARENT_OR_CHILD}, {16, NO_CALLER}}},
        /* Later releases of musl clear the frame pointer first. */
        {BYTES(CLONE MUSL_BRANCH "\x1d\0\x80\xd2" MUSL_CALL EXIT),
         false,
         {{0, FRAMELESS}, {8, PARENT_OR_CHILD}, {16, NO_CALLER}}},
        /* musl's __unmapself, in which a thread unmaps its own stack and exits: mov x8, #215; svc #0 */
        {BYTES("\xe8\x1a\x80\xd2\x01\0\0\xd4" EXIT), true, {{0, FRAMELESS}, {8, NO_CALLER}}},
#endif
};

static bool may_hold_libc(const struct image *image)
{
	SCOPED(symtab_free) struct symtab dynamic;

	symtab_open(&dynamic, image, SHT_DYNSYM, WINDOW_LOOKUP);
	return symtab_defines(&dynamic, "clone") ||
	       !symtab_imports_any(&dynamic, (const char *[]){"?*", NULL});
}

static bool matches(const struct pattern *pattern, const char *code, size_t size)
{
	for (size_t i = 0; i < pattern->size; i++)
		if (i >= size || (pattern->bytes[i] != '?' && pattern->bytes[i] != code[i]))
			return false;
	return true;
}

static struct libc_stub stub_at(const struct pattern *pattern, u64 address)
{
	struct libc_stub stub = {{address, address + pattern->size},
	                         .is_whole_function = pattern->is_whole_function};

	for (; pattern->rows[stub.row_count].state != NO_MORE_ROWS; stub.row_count++) {
		stub.rows[stub.row_count].address = address + pattern->rows[stub.row_count].offset;
		stub.rows[stub.row_count].rule = rules[pattern->rows[stub.row_count].state];
	}
	return stub;
}

/* Finds those that start in the chunk. Returns false if there is no code to read. */
static bool search_chunk(const struct image *image, u64 address, libc_stub_vec *stubs)
{
	char code[CHUNK + LONGEST_PATTERN];
	size_t size = image_read_at(image, address, code, sizeof(code));
	const char *end = code + size;

	for (const struct pattern *pattern = patterns; pattern < patterns + COUNT(patterns); pattern++)
		for (const char *at = code;
		     (at = memmem(at, (size_t)(end - at), pattern->bytes, KEY_SIZE)) && at < code + CHUNK;
		     at++)
			if (stubs->len < MAX_STUBS && matches(pattern, at, (size_t)(end - at)))
				vec_push(stubs, stub_at(pattern, address + (u64)(at - code)));
	return size;
}

void libc_stubs_find(const struct image *image, struct address_range range, libc_stub_vec *stubs)
{
	const Elf64_Shdr *text = image_section(image, ".text");

	if (!text || text->sh_size > IMAGE_MAX_TABLE || text->sh_addr > UINT64_MAX - 2ULL * IMAGE_MAX_TABLE ||
	    !may_hold_libc(image))
		return;

	u64 at = MAX(text->sh_addr, range.start - MIN(range.start, LONGEST_PATTERN));
	u64 end = MIN(text->sh_addr + text->sh_size, range.end);

	while (at < end && search_chunk(image, at, stubs))
		at += CHUNK;
}
