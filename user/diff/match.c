#include "diff/match.h"

#include "base/text.h"
#include "diff/match_functions.h"
#include "profile/copier.h"
#include "reading/marks.h"
#include "reading/origin.h"

/* Every id here is the merged profile's. */

/* One recording, on its way into the merged dataset. */
struct side {
	const struct reading *reading;
	struct copier copier;
	bool drops_qualifiers; /* The other recording has none in its names. */
	id_vec shown;  /* The stack and the related stack of each total, in the recording's own profile. */
	id_vec frames; /* Those that the stacks use, likewise. */
	id_vec files;  /* Of Python code. */
	definition_vec functions;
	struct hashmap builds; /* The build ids, as a set. */
};

struct matcher {
	struct profile *profile;
	struct side before, after;
	struct hashmap moved;   /* From a path before to the path after. */
	struct hashmap origins; /* From a path after to its NOTE_ORIGIN, which its partner takes too. */
	struct hashmap
	        python_names;   /* From a built-in's symbol and its object's role to what Python calls it. */
	struct hashmap objects; /* From an object's stem to the object that stands for it. */
};

static const struct profile_frame *copied(struct side *side, u32 frame)
{
	u32 id = copier_frame(&side->copier, frame);

	return &side->copier.to->frames.items[id];
}

static void note_frame(struct side *side, u32 id, struct hashmap *files)
{
	struct profile *merged = side->copier.to;
	struct profile_frame plain = *copied(side, id);
	const char *dot = strrchr(profile_string(merged, plain.name), '.');

	if (side->drops_qualifiers && plain.kind == FRAME_PYTHON && dot &&
	    !strchr(profile_string(merged, plain.name), ' ')) {
		plain.name = profile_add_string(merged, dot + 1);
		side->copier.frames.items[id] = profile_add_frame(merged, plain);
	}

	const struct profile_frame *frame = copied(side, id);

	vec_push(&side->frames, id);
	hashmap_put(&side->builds, &side->copier.to->objects.items[frame->object].build_id);
	if (frame->kind != FRAME_PYTHON)
		return;

	bool *listed = hashmap_put(files, &frame->file);

	vec_push(&side->functions, (struct definition){frame->file, frame->name, frame->first_line, 0});
	if (!*listed)
		vec_push(&side->files, frame->file);
	*listed = true;
}

/* py-spy has "total" where we have "Cart.total". */
static bool lacks_qualifiers(const struct reading *reading)
{
	vec_for(frame, &reading->profile->frames) {
		const char *name = profile_string(reading->profile, frame->name);

		if (frame->kind == FRAME_PYTHON && strchr(name, '.') && !strchr(name, ' '))
			return false;
	}
	return reading->dataset->text_format;
}

static void side_init(struct side *side, const struct reading *reading, const struct reading *other,
                      struct profile *merged, enum view_frames frames)
{
	struct profile *profile = reading->profile;
	SCOPED(hashmap_free) struct hashmap files = HASHMAP(u32, bool);
	SCOPED(view_free) struct view view;
	byte_vec seen = {0};

	*side = (struct side){
	        .reading = reading,
	        .copier = {.from = profile, .to = merged},
	        .drops_qualifiers = lacks_qualifiers(other),
	        .builds = HASHMAP(u32, bool),
	};
	view_init(&view, profile, (struct view_options){.frames = frames, .granularity = BY_LINE});
	vec_for(total, &reading->totals) {
		vec_push(&side->shown, view_stack(&view, total->thread, total->stack));
		vec_push(&side->shown, total->related ? view_stack(&view, total->thread, total->related) : 0);
	}
	vec_cover(&seen, profile->frames.len);
	vec_for(stack, &side->shown) {
		for (u32 at = *stack; at; at = profile->stacks.items[at].caller) {
			u32 frame = profile->stacks.items[at].frame;

			if (!seen.items[frame])
				note_frame(side, frame, &files);
			seen.items[frame] = true;
		}
	}
	vec_free(&seen);
}

static void side_free(struct side *side)
{
	copier_free(&side->copier);
	vec_free(&side->shown);
	vec_free(&side->frames);
	vec_free(&side->files);
	vec_free(&side->functions);
	hashmap_free(&side->builds);
}

/* How many whole components two paths share at their ends. */
static size_t shared_ending(const char *a, const char *b)
{
	const char *x = a + strlen(a);
	const char *y = b + strlen(b);
	size_t components = 0;

	if (a == b)
		return SIZE_MAX;
	while (x > a && y > b && x[-1] == y[-1]) {
		components += *--x == '/';
		y--;
	}
	return components + (*x && *x != '/' && (x == a || x[-1] == '/') && (y == b || y[-1] == '/'));
}

/* The one candidate that ends most like the path, or 0. */
static u32 closest(const struct profile *profile, u32 path, const id_vec *candidates)
{
	size_t most = 0;
	u32 best = 0;

	vec_for(candidate, candidates) {
		size_t shared =
		        shared_ending(profile_string(profile, path), profile_string(profile, *candidate));

		if (shared >= most)
			best = shared > most ? *candidate : 0;
		most = MAX(most, shared);
	}
	return best;
}

static void pair_files(struct matcher *m)
{
	vec_for(path, &m->before.files) {
		u32 partner = closest(m->profile, *path, &m->after.files);

		if (partner && closest(m->profile, partner, &m->before.files) == *path)
			*(u32 *)hashmap_put(&m->moved, path) = partner;
	}
}

static u32 moved_file(const struct matcher *m, u32 file)
{
	const u32 *moved = hashmap_find(&m->moved, &file);

	return moved ? *moved : file;
}

static void match_python(struct matcher *m, const struct side *side, struct profile_frame *frame)
{
	if (side == &m->before) {
		frame->file = moved_file(m, frame->file);

		u32 first = match_partner(&side->functions, frame);

		/* Folded text does not say where a function starts. */
		if (frame->line >= frame->first_line && frame->first_line && first)
			frame->line += first - frame->first_line;
		frame->first_line = first;
	}

	u32 *origin = hashmap_put(&m->origins, &frame->file);

	*origin = *origin ? *origin : frame->flags & NOTE_ORIGIN;
	frame->flags = (frame->flags & ~(u32)NOTE_ORIGIN) | *origin;
}

/* Without what the compiler adds to a clone, which varies from build to build. */
static u32 plain_name(struct profile *profile, u32 id)
{
	static const char *const suffixes[] = {".lto_priv.", ".isra.", ".constprop.", ".part.",
	                                       ".cold",      ".llvm.", " [clone "};
	const char *name = profile_string(profile, id);
	size_t length = strlen(name);

	for (size_t i = 0; i < COUNT(suffixes); i++) {
		const char *at = strstr(name, suffixes[i]);

		if (at && at > name)
			length = MIN(length, (size_t)(at - name));
	}
	return profile_add_bytes(profile, name, length);
}

static void match_native(struct matcher *m, const struct side *side, struct profile_frame *frame)
{
	struct profile *profile = m->profile;
	const struct side *other = side == &m->before ? &m->after : &m->before;
	struct profile_object object = profile->objects.items[frame->object];
	const char *file = profile_object_name(profile, frame);
	/* libz.so.1.3, _json.cpython-313-x86_64-linux-gnu.so, libopenblas-r0-15028c96.so */
	u32 stem = object.role == OBJECT_INTERPRETER ? profile_add_string(profile, "python")
	                                             : profile_add_bytes(profile, file, strcspn(file, ".-"));
	u32 *standing = hashmap_put(&m->objects, &stem);

	if (!*standing)
		*standing = frame->object;
	frame->object = *standing;

	/* One recording may know a built-in's name, and the other only its symbol. */
	const u32 *python_name = hashmap_find(&m->python_names, (u32[]){frame->name, object.role});

	if (python_name && !frame->alias) {
		frame->name = *python_name;
		frame->flags |= FRAME_BUILTIN | NOTE_RENAMED;
	}
	frame->alias = 0;
	/* An address means nothing in another build. */
	if (frame->flags & FRAME_UNNAMED && !hashmap_find(&other->builds, &object.build_id))
		frame->name = profile_add_string(profile, "[unnamed code]");
	else
		frame->name = plain_name(profile, frame->name);
}

static void learn_python_names(struct matcher *m, struct side *side)
{
	vec_for(id, &side->frames) {
		const struct profile_frame *frame = copied(side, *id);

		if (frame->flags & NOTE_RENAMED)
			*(u32 *)hashmap_put(
			        &m->python_names,
			        (u32[]){frame->alias, m->profile->objects.items[frame->object].role}) =
			        frame->name;
	}
}

static void add_side(struct matcher *m, struct side *side, struct dataset *merged, enum match_side pid,
                     id_vec *positions)
{
	struct profile *profile = m->profile;
	u32 process = profile_add_process(profile, (struct profile_process){.pid = pid});
	u32 thread = profile_add_thread(profile, (struct profile_thread){.process = process, .tid = pid});

	vec_for(id, &side->frames) {
		struct profile_frame frame = *copied(side, *id);

		frame.flags &= ~(u32)(NOTE_NAMESAKE | NOTE_FOCUSED);
		if (frame.kind == FRAME_PYTHON)
			match_python(m, side, &frame);
		else if (frame.kind != FRAME_MARKER)
			match_native(m, side, &frame);
		side->copier.frames.items[*id] = profile_add_frame(profile, frame);
	}
	for (size_t i = 0; i < side->reading->totals.len; i++) {
		const struct read_total *read = &side->reading->totals.items[i];
		struct total total = {thread,
		                      copier_stack(&side->copier, side->shown.items[2 * i]),
		                      copier_stack(&side->copier, side->shown.items[2 * i + 1]),
		                      .state = read->state,
		                      .role = read->role,
		                      .count = 1,
		                      .weight = read->weight,
		                      .waits = read->waits};

		dataset_add_total(merged, total);
		vec_push(positions, dataset_position(merged, total));
	}
}

void match_readings(struct dataset *merged, const struct reading *before, const struct reading *after,
                    enum view_frames frames, id_vec *of_before, id_vec *of_after)
{
	struct matcher m = {.profile = &merged->profile,
	                    .moved = HASHMAP(u32, u32),
	                    .origins = HASHMAP(u32, u32),
	                    .python_names = HASHMAP(u32[2], u32),
	                    .objects = HASHMAP(u32, u32)};

	merged->profile.info = after->profile->info;
	merged->measure = after->measure->is_event ? after->measure : &measure_time;
	side_init(&m.before, before, after, m.profile, frames);
	side_init(&m.after, after, before, m.profile, frames);
	learn_python_names(&m, &m.before);
	learn_python_names(&m, &m.after);
	pair_files(&m);
	vec_for(function, &m.before.functions)
		function->file = moved_file(&m, function->file);
	match_functions(m.profile, &m.before.functions, &m.after.functions);
	add_side(&m, &m.after, merged, MATCH_AFTER, of_after);
	add_side(&m, &m.before, merged, MATCH_BEFORE, of_before);
	marks_find_namesakes(m.profile);
	side_free(&m.before);
	side_free(&m.after);
	hashmap_free(&m.moved);
	hashmap_free(&m.origins);
	hashmap_free(&m.python_names);
	hashmap_free(&m.objects);
}
