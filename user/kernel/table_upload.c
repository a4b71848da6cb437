#include "kernel/table_upload.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

static size_t table_bytes(const struct unwind_table *table)
{
	return table->cell_count * sizeof(*table->cells);
}

struct table_upload table_upload(int tables, u32 id, struct unwind_table *table)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_INNER_MAP | BPF_F_MMAPABLE);
	int map = tables < 0 ? -1
	                     : bpf_map_create(BPF_MAP_TYPE_ARRAY, "pyebpf_rows", sizeof(u32),
	                                      sizeof(struct unwind_row), table->cell_count, &options);
	void *cells = map < 0 ? MAP_FAILED
	                      : mmap(NULL, table_bytes(table), PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);

	if (cells == MAP_FAILED) {
		fd_release(&map);
		return (struct table_upload){.map = -1};
	}
	memcpy(cells, table->cells, table_bytes(table));
	free(table->cells);
	table->cells = cells;
	return (struct table_upload){map, bpf_map_update_elem(tables, &id, &map, BPF_ANY) == 0};
}

void table_withdraw(int tables, u32 id, struct table_upload *upload, struct unwind_table *table)
{
	if (upload->is_searchable && tables >= 0)
		bpf_map_delete_elem(tables, &id);
	if (upload->map >= 0) {
		munmap(table->cells, table_bytes(table));
		table->cells = NULL;
	}
	fd_release(&upload->map);
	unwind_table_free(table);
}
