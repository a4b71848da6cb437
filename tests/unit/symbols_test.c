#include "support.h"

#include <fcntl.h>

#include "binary/symbols.h"
#include "binary/symtab.h"

#define LINK_DEBUG "objcopy -S --add-gnu-debuglink=lib.debug full.so root/lib/lib.so"

/* Leaves full.so, its lib.debug, and a root to install them in. */
static void build(const char *build_id)
{
	shell("rm -rf root; mkdir -p root/lib/.debug root/usr/lib/debug/lib root/usr/lib/debug/.build-id/ab; "
	      "gcc -O2 -shared -fPIC -fno-toplevel-reorder -Wl,--build-id=%s -o full.so $SAMPLES/library.c; "
	      "objcopy --only-keep-debug full.so lib.debug",
	      build_id);
}

static void load_all(struct symbols *symbols, const struct image *image, const struct unwind_table *table,
                     int root)
{
	SCOPED(symbol_source_close) struct symbol_source source;

	symbol_source_open(&source, image, root, "/lib/lib.so");
	symbols_load(symbols, &source, table, ALL_ADDRESSES);
}

static void load(struct symbols *symbols)
{
	SCOPED(mem_release) char *path = mem_format("%s/root", scratch());
	SCOPED(fd_release) int root = open(path, O_PATH | O_CLOEXEC);
	SCOPED(image_close) struct image image;
	SCOPED(unwind_table_free) struct unwind_table table;

	open_image(&image, "root/lib/lib.so");
	unwind_table_build(&table, &image);
	load_all(symbols, &image, &table, root);
}

/* Checks every byte of one of full.so's functions. */
static void expect(const char *function, bool named)
{
	SCOPED(symbols_free) struct symbols symbols;
	SCOPED(image_close) struct image full;
	SCOPED(symtab_free) struct symtab truth;

	load(&symbols);
	open_image(&full, "full.so");
	symtab_open(&truth, &full, SHT_SYMTAB, WINDOW_WHOLE);

	Elf64_Sym real = symtab_find(&truth, function);

	assert_true(real.st_size);
	for (u64 at = real.st_value; at < real.st_value + real.st_size; at++) {
		const struct symbol *found = symbols_find(&symbols, at);

		assert_string_equal(found ? symbols_name(&symbols, found) : "", named ? function : "");
	}
}

TEST(a_stripped_function_never_gets_its_neighbours_name)
{
	build("none");
	shell("cp full.so root/lib/lib.so");
	expect("local", true);
	shell("strip root/lib/lib.so");
	expect("exported", true);
	expect("local", false);
}

TEST(exports_are_found_without_section_headers)
{
	build("none");
	shell("cp full.so root/lib/lib.so; for place in 40 44 60; do "
	      "dd if=/dev/zero of=root/lib/lib.so bs=1 count=4 seek=$place conv=notrunc status=none; done");
	expect("exported", true);
}

TEST(stubs_are_named)
{
	SCOPED(symbols_free) struct symbols symbols;
	int stubs = 0;

	build("none");
	shell("cp full.so root/lib/lib.so");
	load(&symbols);
	vec_for(symbol, &symbols.list)
		stubs += strcmp(symbols_name(&symbols, symbol), "putc@plt") == 0;
	assert_int_equal(stubs, 1);
}

TEST(a_plt_larger_than_its_file_is_not_searched)
{
	SCOPED(image_close) struct image image;
	SCOPED(symbols_free) struct symbols symbols;

	build("none");
	open_image(&image, "full.so");
	((Elf64_Shdr *)image_section(&image, ".plt"))->sh_size = 1ULL << 40;
	load_all(&symbols, &image, &(struct unwind_table){0}, -1);
	vec_for(symbol, &symbols.list)
		assert_string_not_equal(symbols_name(&symbols, symbol), "putc@plt");
}

TEST(a_debuglink_is_followed_if_the_checksum_matches)
{
	static const char *const places[] = {"lib", "lib/.debug", "usr/lib/debug/lib"};

	build("none");
	shell(LINK_DEBUG);
	for (size_t i = 0; i < COUNT(places); i++) {
		shell("cp lib.debug root/%s", places[i]);
		expect("local", true);
		shell("echo >>root/%s/lib.debug", places[i]);
		expect("local", false);
	}
}

TEST(a_build_id_is_followed_if_the_file_has_it_too)
{
	build("0xabcdef01");
	shell("objcopy -S full.so root/lib/lib.so; cp lib.debug "
	      "root/usr/lib/debug/.build-id/ab/cdef01.debug");
	expect("local", true);
	shell("objcopy -R .note.gnu.build-id root/usr/lib/debug/.build-id/ab/cdef01.debug 2>/dev/null");
	expect("local", false);
}

TEST(minidebuginfo_is_unpacked)
{
	build("none");
	shell("xz -kf lib.debug; objcopy -S --add-section .gnu_debugdata=lib.debug.xz full.so "
	      "root/lib/lib.so");
	expect("local", true);
}

TEST(links_stay_in_the_root_and_a_fifo_is_not_opened)
{
	build("none");
	shell(LINK_DEBUG "; ln -s $PWD/lib.debug root/lib/lib.debug");
	expect("local", false);
	shell("ln -sf ../../lib.debug root/lib/lib.debug");
	expect("local", false);
	shell("rm root/lib/lib.debug; mkfifo root/lib/lib.debug");
	expect("local", false);
	shell("cp lib.debug root/inside; ln -sf /inside root/lib/lib.debug");
	expect("local", true);
}

TEST(a_file_may_shrink_while_it_is_read)
{
	SCOPED(image_close) struct image image;
	SCOPED(unwind_table_free) struct unwind_table table;
	SCOPED(symbols_free) struct symbols symbols;

	build("none");
	open_image(&image, "full.so");
	shell("truncate -s 64 full.so");
	unwind_table_build(&table, &image);
	load_all(&symbols, &image, &table, -1);
	assert_int_equal(symbols.list.len, 0);
}

TEST(one_long_name_is_not_copied_for_every_symbol)
{
	SCOPED(symbols_free) struct symbols symbols;

	/* The linker stores a name once, however many local symbols have it. */
	build("none");
	shell("name=$(printf %%04000d 0 | tr 0 x); printf '%%s: nop\\n.size %%s, 1\\n' $name $name | as -o "
	      "one.o; "
	      "ld -shared -o root/lib/lib.so $(yes one.o | head -n 1000)");
	load(&symbols);
	assert_in_range(symbols.names.len, 4000, 400000);
}

TEST(a_huge_table_of_holes_is_not_read)
{
	SCOPED(image_close) struct image image;
	SCOPED(bytes_release) byte_vec bytes = {0};

	build("none");
	shell("head -c 8M /dev/urandom >>full.so; truncate -s 200M full.so");
	open_image(&image, "full.so");
	assert_true(image_read_range(&image, 0, 12U << 20, &bytes));
	assert_false(image_read_range(&image, 0, image.size, &bytes));
}

RUN_TESTS(CASE(a_stripped_function_never_gets_its_neighbours_name),
          CASE(exports_are_found_without_section_headers), CASE(stubs_are_named),
          CASE(a_plt_larger_than_its_file_is_not_searched),
          CASE(a_debuglink_is_followed_if_the_checksum_matches),
          CASE(a_build_id_is_followed_if_the_file_has_it_too), CASE(minidebuginfo_is_unpacked),
          CASE(links_stay_in_the_root_and_a_fifo_is_not_opened), CASE(a_file_may_shrink_while_it_is_read),
          CASE(one_long_name_is_not_copied_for_every_symbol), CASE(a_huge_table_of_holes_is_not_read))
