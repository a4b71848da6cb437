#include "heap/flame.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "capture/capture.h"

/* A holder with less, all beneath it included, is counted with the one above. */
#define LEAST_PART 20000

struct flame {
	const struct heap_reader *reader;
	struct profile profile;
	u32 *owners; /* For each place, the one whose stack it gets. */
	u32 *stacks;
	u32 thread;
};

static u32 copy_string(struct flame *f, u32 id)
{
	return profile_add_string(&f->profile, profile_string(&f->reader->profile, id));
}

/* A holder stands as a function of its module's file, so that views can tell whose it is. */
static u32 frame_of(struct flame *f, u32 id)
{
	const struct places *places = &f->reader->places;
	const struct place *root = &places->all.items[places->all.items[id].root];
	bool is_call = root->kind == PLACE_FRAME || root->kind == PLACE_TASK;
	u32 file = is_call ? f->reader->profile.frames.items[root->label].file : root->file;
	SCOPED(mem_release) char *path = places_path(places, id);

	return profile_add_frame(
	        &f->profile,
	        (struct profile_frame){.kind = FRAME_PYTHON,
	                               .name = profile_add_string(&f->profile, path),
	                               .file = file ? copy_string(f, file)
	                                            : profile_add_string(&f->profile, "<built-in>"),
	                               .flags = FRAME_NO_LINE});
}

static void make_stacks(struct flame *f, struct census *census)
{
	const struct places *places = &f->reader->places;
	SCOPED(mem_release) s64 *totals = mem_alloc(places->all.len, sizeof(*totals));

	f->owners = census_holders(census, places);
	f->stacks = mem_alloc(places->all.len, sizeof(*f->stacks));
	for (size_t id = places->all.len - 1; id; id--) {
		totals[id] += census->holdings.items[id].bytes;
		totals[places->all.items[id].parent] += totals[id];
	}
	for (u32 id = 1; id < places->all.len; id++) {
		u32 parent = places->all.items[id].parent;

		if (f->owners[id] != id || (parent && totals[id] < totals[0] / LEAST_PART))
			f->owners[id] = f->owners[parent];
		else
			f->stacks[id] =
			        profile_add_stack(&f->profile, f->stacks[f->owners[parent]], frame_of(f, id));
	}
}

static void describe_process(struct flame *f, const struct census *census)
{
	const struct target *target = f->reader->target;
	struct profile *profile = &f->profile;
	u32 name = profile_add_string(profile, target->comm);
	struct profile_process process = {
	        census->time, target->pid, name,
	        profile_add_string(profile, target->script ? target->script : ""),
	        .python = profile_add_string(profile, target_main_runtime(target)->interpreter->title)};
	struct utsname host;

	uname(&host);
	profile->info = (struct profile_info){census->time,
	                                      census->time + census->took,
	                                      clock_read(CLOCK_REALTIME) - clock_read(CLOCK_MONOTONIC),
	                                      NS_PER_S,
	                                      MODE_CPU,
	                                      .ending = ENDING_TARGET};
	snprintf(profile->info.host, sizeof(profile->info.host), "%s", host.nodename);
	profile_add_stream(profile, (struct profile_stream){0, UNIT_BYTES, SHAPE_POINTS, STREAM_HELD});
	f->thread = profile_add_thread(profile, (struct profile_thread){profile_add_process(profile, process),
	                                                                target->pid, .comm = name});
}

static void write_sample(struct flame *f, struct capture_writer *writer, u32 stack, s64 bytes)
{
	if (bytes > 0)
		capture_write_sample(writer, &(struct sample){f->profile.info.started, (u64)bytes,
		                                              .thread = f->thread, .stack = stack});
}

/* What a holder shares has been taken from it as a whole, so its types give way in proportion. */
static void write_samples(struct flame *f, const struct census *census, struct capture_writer *writer)
{
	size_t places = f->reader->places.all.len;
	SCOPED(mem_release) s64 *own = mem_alloc(places, sizeof(*own));
	SCOPED(mem_release) s64 *typed = mem_alloc(places, sizeof(*typed));
	SCOPED(mem_release) s64 *written = mem_alloc(places, sizeof(*written));
	SCOPED(hashmap_free) struct hashmap sums = HASHMAP(struct type_key, s64);

	for (size_t id = 0; id < places; id++)
		own[f->owners[id]] += census->holdings.items[id].bytes;
	hashmap_for(struct type_total, total, &census->types) {
		const struct type_key *key = hashmap_key(&census->types, total);

		typed[f->owners[key->place]] += (s64)total->bytes;
		*(s64 *)hashmap_put(&sums, &(struct type_key){f->owners[key->place], key->name}) +=
		        (s64)total->bytes;
	}
	hashmap_for(s64, sum, &sums) {
		const struct type_key *key = hashmap_key(&sums, sum);
		s64 bytes =
		        own[key->place] >= typed[key->place]
		                ? *sum
		                : (s64)((double)*sum * (double)own[key->place] / (double)typed[key->place]);
		SCOPED(mem_release)
		char *text = mem_format("[%s]", profile_string(&f->reader->profile, key->name));

		written[key->place] += MAX(bytes, 0);
		write_sample(f, writer,
		             profile_add_stack(&f->profile, f->stacks[key->place],
		                               profile_add_marker(&f->profile, MARKER_OTHER, text)),
		             bytes);
	}
	for (size_t id = 1; id < places; id++)
		write_sample(f, writer, f->stacks[id], own[id] - written[id]);
}

int flame_write(struct heap_reader *reader, struct census *census, struct output *output, struct error *error)
{
	struct flame f = {.reader = reader};

	profile_init(&f.profile);
	describe_process(&f, census);
	make_stacks(&f, census);

	struct capture_writer *writer = capture_writer_new(&f.profile, output);

	write_samples(&f, census, writer);

	int result = capture_finish(writer, f.profile.info.ended, error);

	capture_writer_free(writer);
	profile_free(&f.profile);
	free(f.owners);
	free(f.stacks);
	return result;
}
