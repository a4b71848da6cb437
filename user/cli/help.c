#include "cli/help.h"

#include "base/vec.h"

#define KEY_USAGE 0x900
#define USUAL_GROUP 1
#define OTHERS_GROUP 2

typedef VEC(struct argp_option) option_vec;

struct parsing {
	const struct argp *argp;
	struct help_plan plan;
	void *input;
};

static const struct argp_option own_options[] = {
        {"help", '?', NULL, 0, "Give this help list", -1},
        {"usage", KEY_USAGE, NULL, 0, "Give a short usage message", -1},
        {0},
};

static bool is_in(const char *list, const char *name)
{
	for (const char *at = list; at && *at; at += strspn(at, " ")) {
		size_t length = strcspn(at, " ");

		if (length == strlen(name) && strncmp(at, name, length) == 0)
			return true;
		at += length;
	}
	return false;
}

/* `title` is put before the first option that is left in the group. */
/* NOLINTNEXTLINE(misc-no-recursion): the tree is our own, and three deep. */
static void gather(option_vec *all, const struct argp *argp, struct help_plan plan, int group,
                   const char **title)
{
	for (const struct argp_option *option = argp->options; option && option->key; option++) {
		if (option->flags & OPTION_HIDDEN || is_in(plan.hidden, option->name))
			continue;

		bool is_usual = is_in(plan.usual, option->name);

		if (!is_usual && *title)
			vec_push(all, (struct argp_option){.doc = *title, .group = group});
		*title = is_usual ? *title : NULL;
		vec_push(all, *option);
		vec_last(all).group = is_usual ? USUAL_GROUP : group;
	}
	for (const struct argp_child *child = argp->children; child && child->argp; child++)
		gather(all, child->argp, plan, child->header ? OTHERS_GROUP + child->group : group,
		       child->header ? &(const char *){child->header} : title);
}

static void print_help(const struct parsing *p, char *name, unsigned parts)
{
	option_vec all = {0};

	vec_push(&all, (struct argp_option){.doc = "Most used:", .group = USUAL_GROUP});
	gather(&all, p->argp, p->plan, OTHERS_GROUP, &(const char *){"More:"});
	vec_append(&all, own_options, COUNT(own_options));
	argp_help(&(struct argp){all.items, .args_doc = p->argp->args_doc, .doc = p->argp->doc}, stdout,
	          parts, name);
	vec_free(&all);
}

static error_t parse(int key, char *value UNUSED, struct argp_state *state)
{
	const struct parsing *p = state->input;

	if (key == '?' || key == KEY_USAGE) {
		print_help(p, state->name, key == '?' ? ARGP_HELP_STD_HELP : ARGP_HELP_USAGE);
		exit(0);
	}
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = p->input;
	return ARGP_ERR_UNKNOWN;
}

void help_parse(const struct argp *argp, struct help_plan plan, int argc, char **argv, unsigned flags,
                void *input)
{
	const struct argp whole = {own_options, parse,
	                           .children = (const struct argp_child[]){{argp, 0, NULL, 0}, {0}}};

	argp_parse(&whole, argc, argv, flags | ARGP_NO_HELP, NULL, &(struct parsing){argp, plan, input});
}
