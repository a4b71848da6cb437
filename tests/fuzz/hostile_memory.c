#include "hostile_memory.h"

#include <assert.h>

/* As in process/remote.c. */
#define WORK_OF_CALL 40
#define MOST_WORK (4U << 20)
/* Callers may renew their allowance, but this much keeps the sampler from its ring for seconds. */
#define HANG (8ULL * MOST_WORK)

#define SITE_DEPTH 8
/* Lies lead to sites that the truth does not. */
#define SPARE_SITES 8
#define MAX_PATTERN 6
#define SMALLEST_ARRAY 96
#define NOWHERE SIZE_MAX

struct site {
	u64 calls;
	u32 visits;
	bool reads_arrays;
	u64 address, word; /* Of its last read. */
};

struct told_lie {
	struct lie lie;
	bool has_begun;
	u64 address;
	size_t offset; /* In the read. */
	size_t size;
	u64 pattern[MAX_PATTERN];
};

struct reading {
	u64 address;
	u8 *bytes;
	size_t size, got;
	u32 site;
};

static struct {
	const struct subject *subject;
	const void *outermost_frame;
	u64 work, all_work;
	struct told_lie lies[MAX_LIES];
	size_t lie_count;
	u32 site_count;
	struct site sites[MAX_SITES];
	u16 site_slots[2 * MAX_SITES]; /* A hash table of their numbers, plus one. */
} served;

size_t __real_remote_read_some(struct remote *remote, u64 address, void *buffer, size_t size);
size_t __wrap_remote_read_some(struct remote *remote, u64 address, void *buffer, size_t size);
size_t __real_remote_read_sparse(struct remote *remote, u64 address, void *buffer, size_t size);
size_t __wrap_remote_read_sparse(struct remote *remote, u64 address, void *buffer, size_t size);
void __real_remote_renew(struct remote *remote);
void __wrap_remote_renew(struct remote *remote);
bool __wrap_remote_is_exhausted(const struct remote *remote);

/* On both architectures a frame pointer points at the caller's, and the return address follows. */
static u32 current_site(void)
{
	void *const *frame = __builtin_frame_address(0);
	u64 calls = 0;

	for (int i = 0; i < SITE_DEPTH && frame != served.outermost_frame; i++, frame = frame[0])
		calls = (calls ^ (u64)frame[1]) * 0x9e3779b97f4a7c15ULL;

	size_t slot = (calls >> 40) % COUNT(served.site_slots);

	for (; served.site_slots[slot]; slot = (slot + 1) % COUNT(served.site_slots))
		if (served.sites[served.site_slots[slot] - 1].calls == calls)
			return served.site_slots[slot] - 1U;
	if (served.site_count == MAX_SITES)
		return MAX_SITES - 1;
	served.sites[served.site_count++] = (struct site){.calls = calls};
	served.site_slots[slot] = (u16)served.site_count;
	return served.site_count - 1;
}

static void charge(u64 work)
{
	served.work += work;
	served.all_work += work;
	assert(served.all_work < HANG);
}

static void read_truth(struct reading *read, bool is_sparse)
{
	while (read->got < read->size && served.work <= MOST_WORK) {
		u64 address = read->address + read->got;
		u64 start = address - address % REMOTE_BLOCK;
		size_t piece = MIN(read->size - read->got, start + REMOTE_BLOCK - address);

		if (!start || address > INT64_MAX)
			return;

		u8 *const *block = hashmap_find_words(&served.subject->blocks, start, start);

		charge(block ? 0 : WORK_OF_CALL);
		if (block)
			memcpy(read->bytes + read->got, *block + (address - start), piece);
		else if (is_sparse)
			memset(read->bytes + read->got, 0, piece);
		else
			return;
		read->got += piece;
	}
}

static u64 false_word(const struct lie *lie, u64 truth)
{
	const struct site *other = &served.sites[(u16)lie->operand % served.site_count];
	u8 second = (u8)(lie->operand >> 16);

	switch (lie->kind) {
	case LIE_SMALL:
		return (u8)lie->operand >> second % 8;
	case LIE_HUGE:
		return (2ULL << lie->operand % 64) - second % 2;
	case LIE_NEARBY:
		return truth + ((u64)(s8)lie->operand << second % 4);
	case LIE_FLIPPED_BIT:
		return truth ^ 1ULL << lie->operand % 64;
	case LIE_SEEN_WORD:
		return other->word;
	case LIE_SEEN_ADDRESS:
		return other->address - 8ULL * (second % 4);
	default:
		return lie->operand;
	}
}

static void begin_lie(struct told_lie *told, const struct reading *read)
{
	/* The words in an item of a tuple, a set, a dict and the table of arenas. */
	static const size_t item_words[] = {1, 2, 3, MAX_PATTERN};
	bool repeats = told->lie.kind == LIE_REPEATS;

	told->has_begun = true;
	told->size = 8 * (repeats ? item_words[told->lie.operand % COUNT(item_words)] : 1);
	told->offset = told->lie.word % MAX(read->got / told->size, 1) * told->size;
	told->address = read->address + told->offset;
	memcpy(told->pattern, read->bytes + told->offset, MIN(told->size, read->got - told->offset));
	if (!repeats)
		told->pattern[0] = false_word(&told->lie, told->pattern[0]);
}

static void tell_lie(const struct told_lie *told, struct reading *read, size_t offset)
{
	if (told->lie.kind == LIE_UNREADABLE) {
		read->got = MIN(read->got, offset);
	} else if (told->lie.kind == LIE_REPEATS) {
		read->got = MIN(told->size, read->size);
		memcpy(read->bytes, told->pattern, read->got);
		for (; read->got < read->size; read->got = MIN(2 * read->got, read->size))
			memcpy(read->bytes + read->got, read->bytes, MIN(read->got, read->size - read->got));
	} else if (offset < read->got) {
		memcpy(read->bytes + offset, told->pattern, MIN(told->size, read->got - offset));
	}
}

/* Where a lie that has begun falls in a later read, or NOWHERE. */
static size_t place_of(const struct told_lie *told, const struct reading *read)
{
	if (told->has_begun && told->lie.reach == REACH_SITE && told->lie.site == read->site)
		return told->offset;
	if (told->has_begun && told->lie.reach == REACH_ADDRESS && told->address - read->address < read->size)
		return told->address - read->address;
	return NOWHERE;
}

static void apply_lie(struct told_lie *told, struct reading *read)
{
	size_t offset = place_of(told, read);

	if (!told->has_begun && told->lie.site == read->site &&
	    told->lie.visit == served.sites[read->site].visits) {
		begin_lie(told, read);
		offset = told->offset;
	}
	if (offset != NOWHERE)
		tell_lie(told, read, offset);
}

static size_t serve(struct reading read, bool is_sparse)
{
	charge(1);
	if (served.work > MOST_WORK)
		return 0;
	read.site = current_site();
	/* What cannot be read is not charged for, so it must not cost a copy either. */
	for (size_t i = 0; i < served.lie_count; i++)
		if (served.lies[i].lie.kind == LIE_UNREADABLE)
			read.size = MIN(read.size, place_of(&served.lies[i], &read));
	read_truth(&read, is_sparse);
	for (size_t i = 0; i < served.lie_count; i++)
		apply_lie(&served.lies[i], &read);
	charge(read.got > REMOTE_BLOCK ? WORK_OF_CALL * (1 + read.got / (2UL * REMOTE_BLOCK)) : 0);

	struct site *site = &served.sites[read.site];

	site->visits++;
	site->reads_arrays |= read.size >= SMALLEST_ARRAY;
	site->address = read.address;
	if (read.got >= sizeof(site->word))
		memcpy(&site->word, read.bytes, sizeof(site->word));
	return read.got;
}

size_t __wrap_remote_read_some(struct remote *remote, u64 address, void *buffer, size_t size)
{
	return served.subject ? serve((struct reading){.address = address, buffer, size}, false)
	                      : __real_remote_read_some(remote, address, buffer, size);
}

size_t __wrap_remote_read_sparse(struct remote *remote, u64 address, void *buffer, size_t size)
{
	return served.subject ? serve((struct reading){.address = address, buffer, size}, true)
	                      : __real_remote_read_sparse(remote, address, buffer, size);
}

void __wrap_remote_renew(struct remote *remote)
{
	served.work = 0;
	__real_remote_renew(remote);
}

bool __wrap_remote_is_exhausted(const struct remote *remote)
{
	(void)remote;
	return served.work > MOST_WORK;
}

void hostile_memory_serve(const struct subject *subject, struct site_census *census, const struct lie *lies,
                          size_t count, void (*run)(void))
{
	memset(&served, 0, sizeof(served));
	served.subject = subject;
	served.outermost_frame = __builtin_frame_address(0);
	served.lie_count = count;
	for (size_t i = 0; i < count; i++) {
		struct lie lie = lies[i];

		lie.kind %= LIE_KINDS;
		lie.reach %= REACHES;
		if (lie.kind == LIE_REPEATS && census->array_count)
			lie.site = census->arrays[lie.site % census->array_count];
		lie.site %= MIN(census->sites + SPARE_SITES, MAX_SITES);
		lie.visit %= MAX(census->visits[lie.site], 1);
		served.lies[i].lie = lie;
	}
	run();
	served.subject = NULL;
	if (count)
		return;
	census->sites = served.site_count;
	census->array_count = 0;
	for (u32 i = 0; i < census->sites; i++) {
		census->visits[i] = served.sites[i].visits;
		if (served.sites[i].reads_arrays)
			census->arrays[census->array_count++] = (u16)i;
	}
}
