#include "analysis/view.h"

#include "analysis/blame.h"

struct shown_key {
	u32 thread;
	u32 stack;
};

void view_init(struct view *view, struct profile *profile, struct view_options options)
{
	*view = (struct view){
	        .profile = profile, .options = options, .shown = HASHMAP(struct shown_key, u32)};
}

void view_free(struct view *view)
{
	call_glue_free(&view->glue);
	hashmap_free(&view->shown);
	vec_free(&view->frames);
	vec_free(&view->scratch);
}

static u32 push_marker(struct profile *profile, u32 stack, enum marker_kind kind, const char *text)
{
	return profile_add_stack(profile, stack, profile_add_marker(profile, kind, text));
}

static u32 roots(struct view *view, u32 thread_id)
{
	struct profile *profile = view->profile;
	const struct profile_thread *thread = &profile->threads.items[thread_id];
	const struct profile_process *process = &profile->processes.items[thread->process];
	u32 script = process->script == process->name ? 0 : process->script;
	u32 stack = 0;

	if (view->options.process_roots) {
		SCOPED(mem_release)
		char *name = mem_format("[process %u %s%s%s%s%.12s]", process->pid,
		                        profile_string(profile, process->name), script ? " " : "",
		                        profile_string(profile, script), process->container ? " in " : "",
		                        profile_string(profile, process->container));
		stack = push_marker(profile, stack, MARKER_PROCESS, name);
	}
	if (view->options.thread_roots) {
		SCOPED(mem_release)
		char *name =
		        mem_format("[thread %u %s]", thread->tid, profile_thread_name(profile, thread_id));
		stack = push_marker(profile, stack, MARKER_THREAD, name);
	}
	return stack;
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
	size_t innermost = count;

	while (innermost && !origin_is_mine(profile, frames[innermost - 1]))
		innermost--;
	if (!own.line && count)
		vec_push(kept, profile_add_marker(profile, MARKER_NO_PYTHON, OUTSIDE_MY_CODE));
	for (size_t i = 0; i < count; i++) {
		const struct profile_frame *frame = &profile->frames.items[frames[i]];
		bool is_call = i >= innermost && frames[i] == own.call;

		if (is_call || origin_of(frame) == ORIGIN_MINE ||
		    (frame->kind == FRAME_MARKER && !frame->object && frame->marker != MARKER_NO_PYTHON))
			vec_push(kept, frames[i]);
		if (is_call)
			own.call = 0;
	}
}

static void keep_mine(struct profile *profile, id_vec *frames)
{
	size_t split = call_glue_holder_start(profile, frames);
	id_vec kept = {0};

	add_mine(profile, frames->items, split, &kept);
	add_mine(profile, frames->items + split, frames->len - split, &kept);
	vec_free(frames);
	*frames = kept;
}

static u32 grouped(struct profile *profile, u32 id, enum view_granularity granularity)
{
	struct profile_frame frame = profile->frames.items[id];

	if (granularity == BY_ADDRESS)
		return id;
	frame.address = frame.offset = frame.source = 0;
	/* Python code is the same code whichever interpreter ran it. */
	if (frame.kind == FRAME_MARKER || frame.kind == FRAME_PYTHON)
		frame.object = 0;
	if (granularity == BY_FUNCTION) {
		frame.line = 0;
		frame.flags &= ~(FRAME_INLINED | FRAME_NO_LINE);
		if (frame.kind != FRAME_PYTHON)
			frame.file = frame.first_line = 0;
	}
	return profile_add_frame(profile, frame);
}

u32 view_function(struct profile *profile, u32 frame)
{
	return grouped(profile, frame, BY_FUNCTION);
}

static u32 shown_frame(struct view *view, u32 id)
{
	vec_cover(&view->frames, id);
	if (!view->frames.items[id])
		view->frames.items[id] = grouped(view->profile, id, view->options.granularity);
	return view->frames.items[id];
}

u32 view_stack(struct view *view, u32 thread, u32 stack)
{
	bool rooted = view->options.process_roots || view->options.thread_roots;
	struct shown_key key = {.thread = rooted ? thread : 0, .stack = stack};
	u32 *shown = hashmap_put(&view->shown, &key);
	id_vec *frames = &view->scratch;

	if (*shown)
		return *shown;
	profile_unfold(view->profile, stack, frames);
	if (view->options.frames == FRAMES_PYTHON)
		keep_python(view->profile, frames);
	else if (view->options.frames != FRAMES_ALL)
		call_glue_strip(&view->glue, view->profile, frames);

	bool hid_all = frames->len != 0;

	drop_hidden(view->profile, frames);
	if (view->options.frames == FRAMES_MINE)
		keep_mine(view->profile, frames);

	*shown = roots(view, thread);
	vec_for(id, frames)
		*shown = profile_add_stack(view->profile, *shown, shown_frame(view, *id));
	if (!frames->len && hid_all)
		*shown = push_marker(view->profile, *shown, MARKER_NO_PYTHON, "[hidden]");
	else if (!frames->len)
		*shown = push_marker(view->profile, *shown,
		                     view->options.frames == FRAMES_PYTHON ? MARKER_NO_PYTHON : MARKER_OTHER,
		                     NULL);
	return *shown;
}
