#include "known/handler.h"

#include "base/text.h"

static const char *last_name(const char *function)
{
	const char *dot = strrchr(function, '.');

	return dot ? dot + 1 : function;
}

static bool only_passes_on(const struct profile *profile, const struct profile_frame *frame)
{
	static const char *const names[] = {"wrapper",  "*_wrapper", "*wrapped*",    "inner",
	                                    "decorat*", "<module>",  "process_view", NULL};

	return !frame->class_file &&
	       (frame->flags & FRAME_PASSES_ON ||
	        text_matches_any(last_name(profile_string(profile, frame->name)), names));
}

enum place {
	IN_SERVER,
	IN_FRAMEWORK, /* Code of the user's here is middleware, a hook or a dependency. */
	BENEATH_ROUTE,
};

struct handler handler_find(const struct profile *profile, const id_vec *frames)
{
	struct handler found = {0};
	enum place place = IN_SERVER;
	u32 decorators = 0;

	vec_for(id, frames) {
		const struct profile_frame *frame = &profile->frames.items[*id];

		if (frame->kind != FRAME_PYTHON)
			continue;

		bool routes = known_is(profile, *id, KNOWN_ROUTES) || known_is(profile, *id, KNOWN_JOB);

		if (routes || known_is(profile, *id, KNOWN_DISPATCH) ||
		    known_is(profile, *id, KNOWN_BESIDE_HANDLER)) {
			place = routes ? BENEATH_ROUTE : IN_FRAMEWORK;
			found = (struct handler){0};
			decorators = 0;
		} else if (place == IN_SERVER &&
		           (known_is(profile, *id, KNOWN_SERVICE) || known_is(profile, *id, KNOWN_SERVES))) {
			found = (struct handler){0};
		} else if (place == IN_FRAMEWORK) {
			continue;
		} else if (!frame->class_file && known_is(profile, *id, KNOWN_VIEW_DISPATCH)) {
			/* Without the class of `self`, an inherited method would give the wrong name. */
			break;
		} else if (known_origin(profile, *id) != ORIGIN_MINE) {
			if (place == BENEATH_ROUTE && !found.rank &&
			    known_origin(profile, *id) == ORIGIN_LIBRARY &&
			    !known_is(profile, *id, KNOWN_FRAMEWORK) && !only_passes_on(profile, frame))
				found = (struct handler){*id, HANDLER_INSTALLED};
		} else if (only_passes_on(profile, frame)) {
			decorators++;
		} else if (place == BENEATH_ROUTE) {
			return (struct handler){*id, HANDLER_ROUTED + decorators};
		} else if (!found.rank && !frame->class_file) {
			found = (struct handler){*id, HANDLER_OUTERMOST};
		}
	}
	return found;
}

static char *handler_name(const char *function, bool is_inherited)
{
	static const char *const entries[] = {"dispatch*", "get",   "post", "put",      "patch",    "delete",
	                                      "head",      "setup", "run",  "__call__", "__init__", NULL};
	const char *local = strrchr(function, '>');
	const char *name = local && local[1] == '.' ? local + 2 : function;
	const char *method = last_name(name);

	return method != name && (is_inherited || text_matches_any(method, entries))
	               ? mem_copy(name, (size_t)(method - 1 - name))
	               : mem_string(name);
}

u32 handler_endpoint(struct profile *profile, u32 id)
{
	struct profile_frame frame = profile->frames.items[id];
	SCOPED(mem_release) char *name = handler_name(profile_string(profile, frame.name), frame.class_file);
	u32 line = frame.class_file ? frame.class_line : frame.first_line;

	return profile_add_frame(
	        profile, (struct profile_frame){.name = profile_add_string(profile, name),
	                                        .file = frame.class_file ? frame.class_file : frame.file,
	                                        .line = line,
	                                        .first_line = line,
	                                        .kind = FRAME_PYTHON});
}

u32 handler_endpoint_named(struct profile *profile, const char *function, const char *file, u32 line)
{
	struct profile_frame frame = {.name = profile_add_string(profile, function), .first_line = line};

	frame.file = profile_add_string(profile, file);
	return handler_endpoint(profile, profile_add_frame(profile, frame));
}
