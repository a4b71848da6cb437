/* A flame graph with no script, so that a ticket or a wiki shows it. The root is at the top. */
#include <xxhash.h>

#include "base/columns.h"
#include "base/text.h"
#include "export/format.h"
#include "reading/origin.h"
#include "tables/calltree.h"
#include "tables/describe.h"

#define WIDTH 1200
#define MARGIN 10
#define ROW 17
#define HEADER 64
#define GLYPH 6.7 /* The width of a character at the font size below. */
#define NARROWEST 0.2

/* The colours are those of enum frame_kind, and one more. */
#define KIND_MINE FRAME_KIND_COUNT
#define KIND_COUNT (KIND_MINE + 1)

static const struct {
	const char *name;
	int hue;
	int saturation;
} kinds[KIND_COUNT] = {{"other", 220, 8},
                       {"library", 208, 30},
                       {"native", 140, 42},
                       {"kernel", 30, 88},
                       {"my code", 208, 100}};

struct box {
	u32 node;
	u32 depth;
	double x;
	double width;
};

typedef VEC(struct box) box_vec;

static void put_escaped(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&", *text))
			fprintf(out, "&#%d;", *text);
		else
			putc_unlocked(*text, out);
	}
}

/* Breadth first, so the last box is the deepest. */
static void lay_out(const struct calltree *tree, box_vec *boxes)
{
	const struct calltree_node *nodes = tree->nodes.items;

	vec_push(boxes, (struct box){.x = MARGIN, .width = WIDTH - 2 * MARGIN});
	for (size_t i = 0; i < boxes->len; i++) {
		struct box parent = boxes->items[i];
		double x = parent.x;

		for (u32 node = nodes[parent.node].first_child; node; node = nodes[node].next_sibling) {
			double width =
			        (WIDTH - 2 * MARGIN) * percent_of(nodes[node].total, nodes[0].total) / 100;

			if (width >= NARROWEST)
				vec_push(boxes, (struct box){node, parent.depth + 1, x, width});
			x += width;
		}
	}
}

static void put_fill(FILE *out, u32 kind, unsigned shade)
{
	/* Not every SVG renderer knows hsl(). */
	double lightness = (72 + shade % 10) / 100.0;
	double chroma = (1 - lightness) * kinds[kind].saturation / 100;

	fputs("fill=\"#", out);
	for (int channel = 0; channel < 3; channel++) {
		double sector = (kinds[kind].hue + (3 - channel) * 120) % 360 / 30.0;
		double level = MAX(-1, MIN(MIN(sector - 3, 9 - sector), 1));

		fprintf(out, "%02x", (unsigned)(255 * (lightness - chroma * level)));
	}
	putc('"', out);
}

static void write_box(FILE *out, const struct reading *reading, const struct calltree *tree,
                      const struct box *box)
{
	const struct profile *profile = reading->profile;
	u32 frame = tree->nodes.items[box->node].frame;
	u64 total = tree->nodes.items[box->node].total;
	SCOPED(mem_release) char *label = box->node ? describe_frame(profile, frame) : mem_string("all");
	SCOPED(mem_release) char *name = box->node ? describe_function(profile, frame) : mem_string("all");
	SCOPED(mem_release) char *value = reading->measure->value_text(total);
	u32 y = HEADER + box->depth * ROW;

	if (profile->frames.items[frame].line)
		text_append(&name, ":%u", profile->frames.items[frame].line);
	fputs("<g><title>", out);
	put_escaped(out, label);
	fprintf(out, " (%s, %.2f%%)</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" ", value,
	        percent_of(total, tree->nodes.items[0].total), box->x, y,
	        box->width > 2 ? box->width - 0.5 : box->width, ROW - 1);
	put_fill(out, origin_is_mine(profile, frame) ? KIND_MINE : profile->frames.items[frame].kind,
	         (unsigned)XXH3_64bits(name, strlen(name)));
	fputs("/>", out);
	if (box->width > 6 + 4 * GLYPH) {
		SCOPED(mem_release)
		char *fitted = columns_fit(name, (size_t)((box->width - 6) / GLYPH), CUT_END);

		fprintf(out, "<text x=\"%.2f\" y=\"%u\">", box->x + 3, y + 12);
		put_escaped(out, fitted);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

static void write_line(FILE *out, u32 y, const char *attributes, char *owned_text)
{
	fprintf(out, "<text x=\"%d\" y=\"%u\" %s>", MARGIN, y, attributes);
	put_escaped(out, owned_text);
	fputs("</text>\n", out);
	free(owned_text);
}

static void write_header(FILE *out, const struct reading *reading)
{
	SCOPED(owner_totals_free) struct owner_totals owners;

	owner_totals_init(&owners, reading);
	write_line(out, 22, "font-size=\"15\" font-weight=\"bold\"", describe_subject(reading, &owners));
	write_line(out, 39, "fill=\"#555\"", describe_recording(reading));
	write_line(out, 54, "fill=\"#555\"", describe_load(reading, &owners));
	for (u32 kind = FRAME_PYTHON; kind < KIND_COUNT; kind++) {
		u32 x = WIDTH - (KIND_COUNT - kind) * 78;

		fprintf(out, "<rect x=\"%u\" y=\"44\" width=\"12\" height=\"12\" ", x);
		put_fill(out, kind, 0);
		fprintf(out, "/><text x=\"%u\" y=\"54\">%s</text>\n", x + 16, kinds[kind].name);
	}
}

static void write_svg(const struct reading *reading, struct view_options options, FILE *out)
{
	SCOPED(calltree_free) struct calltree tree;
	SCOPED(text_vec_free) text_vec warnings = {0};
	box_vec boxes = {0};

	if (options.granularity == BY_DEFAULT)
		options.granularity = BY_FUNCTION;
	calltree_init(&tree, reading, options,
	              (struct calltree_options){.by_name = true, 100 * NARROWEST / WIDTH});
	lay_out(&tree, &boxes);
	describe_warnings(reading, &warnings);
	if (reading->idle.weight || reading->out_of_focus)
		vec_push(&warnings, describe_left_out(reading));

	u32 bottom = HEADER + (vec_last(&boxes).depth + 1) * ROW;
	u32 height = bottom + (u32)warnings.len * ROW + MARGIN;

	fprintf(out,
	        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
	        "font-family=\"monospace\" font-size=\"11\">\n"
	        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
	        WIDTH, height, WIDTH, height);
	write_header(out, reading);
	vec_for(box, &boxes)
		write_box(out, reading, &tree, box);
	vec_for(warning, &warnings)
		write_line(out, bottom += ROW, "fill=\"#9a5b00\"", mem_string(*warning));
	fputs("</svg>\n", out);
	vec_free(&boxes);
}

const struct format format_svg = {.name = "svg", .suffixes = {".svg"}, .write = write_svg};
