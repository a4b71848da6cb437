#include "reading/view.h"

#include "reading/blame.h"
#include "reading/call_glue.h"

void view_init(struct view *view, struct profile *profile, struct view_options options)
{
	*view = (struct view){.profile = profile, .options = options, .shown = HASHMAP(u32[4], u32)};
}

void view_free(struct view *view)
{
	hashmap_free(&view->shown);
	vec_free(&view->frames);
	vec_free(&view->part);
	vec_free(&view->scratch);
}

static void add_roots(struct view *view, u32 thread_id, id_vec *frames)
{
	struct profile *profile = view->profile;
	const struct profile_thread *thread = &profile->threads.items[thread_id];
	const struct profile_process *process = &profile->processes.items[thread->process];
	u32 script = process->script == process->name ? 0 : process->script;

	if (view->options.process_roots) {
		SCOPED(mem_release)
		char *name = mem_format("[process %u %s%s%s%s%.12s]", process->pid,
		                        profile_string(profile, process->name), script ? " " : "",
		                        profile_string(profile, script), process->container ? " in " : "",
		                        profile_string(profile, process->container));
		vec_push(frames, profile_add_marker(profile, MARKER_PROCESS, name));
	}
	if (view->options.thread_roots) {
		SCOPED(mem_release)
		char *name =
		        mem_format("[thread %u %s]", thread->tid, profile_thread_name(profile, thread_id));
		vec_push(frames, profile_add_marker(profile, MARKER_THREAD, name));
	}
}

/* A marker that has an object speaks of native frames, and goes with them. */
static void keep_python(const struct profile *profile, id_vec *frames)
{
	size_t kept = 0;

	vec_for(id, frames) {
		const struct profile_frame *frame = &profile->frames.items[*id];

		if (frame->kind == FRAME_PYTHON || (frame->kind == FRAME_MARKER && !frame->object))
			frames->items[kept++] = *id;
	}
	frames->len = kept;
}

static void drop_hidden(const struct profile *profile, id_vec *frames)
{
	size_t kept = 0;

	vec_for(id, frames)
		if (!(profile->frames.items[*id].flags & NOTE_HIDDEN))
			frames->items[kept++] = *id;
	frames->len = kept;
}

/* Appends what FRAMES_MINE shows of one thread's frames. */
static void add_mine(struct profile *profile, const u32 *frames, size_t count, id_vec *kept)
{
	struct blame_mine own = blame_mine(profile, frames, count);
	size_t innermost = blame_charged(profile, frames, count);

	if (!own.line && count)
		vec_push(kept, profile_add_marker(profile, MARKER_NO_PYTHON, OUTSIDE_MY_CODE));
	for (size_t i = 0; i < count; i++) {
		const struct profile_frame *frame = &profile->frames.items[frames[i]];
		bool is_call = i >= innermost && frames[i] == own.call;

		if (is_call || (i < innermost && origin_of(frame) == ORIGIN_MINE) ||
		    (frame->kind == FRAME_MARKER && !frame->object && frame->marker != MARKER_NO_PYTHON))
			vec_push(kept, frames[i]);
		if (is_call)
			own.call = 0;
	}
}

static u32 grouped(struct profile *profile, u32 id, enum view_granularity granularity)
{
	struct profile_frame frame = profile->frames.items[id];

	if (granularity == BY_ADDRESS)
		return id;
	frame.address = frame.offset = frame.source = frame.class_file = frame.class_line = 0;
	frame.flags &= ~(u32)NOTE_MY_CLASS;
	/* Python code is the same code whichever interpreter ran it. */
	if (frame.kind == FRAME_MARKER || frame.kind == FRAME_PYTHON)
		frame.object = 0;
	if (granularity == BY_FUNCTION) {
		frame.line = 0;
		frame.flags &= ~(FRAME_INLINED | FRAME_NO_LINE | FRAME_PASSES_ON);
		if (frame.kind != FRAME_PYTHON)
			frame.file = frame.first_line = 0;
	}
	return profile_add_frame(profile, frame);
}

u32 view_function(struct profile *profile, u32 frame)
{
	return grouped(profile, frame, BY_FUNCTION);
}

u32 view_line(struct profile *profile, u32 frame)
{
	return grouped(profile, frame, BY_LINE);
}

/* Appends one thread's frames, and then the marker unless it is 0. Returns whether only --hide has left none.
 */
static bool add_part(struct view *view, u32 stack, u32 marker, id_vec *frames)
{
	id_vec *part = &view->part;
	size_t start = frames->len;

	profile_unfold(view->profile, stack, part);
	if (marker)
		vec_push(part, marker);
	if (view->options.frames == FRAMES_PYTHON)
		keep_python(view->profile, part);
	else if (view->options.frames != FRAMES_ALL)
		call_glue_strip(view->profile, part);

	bool had_frames = part->len;

	drop_hidden(view->profile, part);
	if (view->options.frames == FRAMES_MINE)
		add_mine(view->profile, part->items, part->len, frames);
	else
		vec_append(frames, part->items, part->len);
	for (u32 *id = frames->items + start; id < frames->items + frames->len; id++) {
		vec_cover(&view->frames, *id);
		if (!view->frames.items[*id])
			view->frames.items[*id] = grouped(view->profile, *id, view->options.granularity);
		*id = view->frames.items[*id];
	}
	return had_frames;
}

size_t view_list(struct view *view, struct stacks_of stacks, id_vec *frames)
{
	struct profile *profile = view->profile;

	frames->len = 0;
	vec_reserve(frames, 0);
	add_roots(view, stacks.thread, frames);

	size_t roots = frames->len;
	bool is_hidden = add_part(
	        view, stacks.stack,
	        stacks.role ? profile_add_marker(profile, role_marker(stacks.role), NULL) : 0, frames);

	if (frames->len == roots)
		vec_push(frames, profile_add_marker(profile,
		                                    is_hidden || view->options.frames == FRAMES_PYTHON
		                                            ? MARKER_NO_PYTHON
		                                            : MARKER_OTHER,
		                                    is_hidden ? "[hidden]" : NULL));

	size_t own = frames->len;

	if (stacks.role)
		add_part(view, stacks.related, 0, frames);
	return own;
}

u32 view_stacks(struct view *view, struct stacks_of stacks)
{
	bool is_rooted = view->options.process_roots || view->options.thread_roots;
	u32 *shown = hashmap_put(&view->shown, (u32[]){is_rooted ? stacks.thread : 0, stacks.stack,
	                                               stacks.related, stacks.role});

	if (*shown)
		return *shown;
	view_list(view, stacks, &view->scratch);
	vec_for(frame, &view->scratch)
		*shown = profile_add_stack(view->profile, *shown, *frame);
	return *shown;
}
