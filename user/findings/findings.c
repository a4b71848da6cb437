#include "findings/findings.h"

#include "findings/rules.h"
#include "tables/describe.h"

#define SHORTEST_VERDICT (900 * NS_PER_MS)

/* A rule takes the time that it explains away from the later ones, so the more particular come first. */
static rule_fn *const rules[] = {
        rule_ending,     rule_stopped,       rule_hang,          rule_memory_pressure, rule_cpu_quota,
        rule_collector,  rule_blocked_loop,  rule_full_pool,     rule_full_threads,    rule_lock,
        rule_async_lock, rule_gil,           rule_starved_loop,  rule_straggler,       rule_pickling,
        rule_imports,    rule_exceptions,    rule_query_loop,    rule_lazy_loads,      rule_slow_peer,
        rule_slow_wait,  rule_slow_requests, rule_long_requests, rule_growth,          rule_busy_workers,
        rule_busy_host,
};

static int by_rank(const void *left, const void *right)
{
	const struct found *a = left;
	const struct found *b = right;

	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	return a->cost != b->cost ? COMPARE(b->cost, a->cost) : strcmp(a->text, b->text);
}

static void name_service(const struct inquiry *q, struct found *finding)
{
	SCOPED(mem_release)
	char *name = owner_process_name(q->profile, &(struct owner_total){.thread = q->thread});
	char *text = mem_format("%s (pid %u): %s", name, profile_process_of(q->profile, q->thread)->pid,
	                        finding->text);

	free(finding->text);
	finding->text = text;
}

void findings_init(found_vec *findings, const struct reading *reading, const struct sequence *sequence)
{
	SCOPED(evidence_free) struct evidence evidence;

	*findings = (found_vec){0};
	evidence_init(&evidence, reading, sequence);
	vec_for(q, &evidence.services) {
		size_t before = findings->len;

		q->findings = findings;
		for (size_t i = 0; i < COUNT(rules); i++)
			rules[i](q);
		for (size_t i = before; evidence.services.len > 1 && i < findings->len; i++)
			if (!findings->items[i].pid)
				name_service(q, &findings->items[i]);
	}
	vec_sort(findings, by_rank);
}

void findings_free(found_vec *findings)
{
	vec_for(finding, findings) {
		free(finding->text);
		free(finding->more);
	}
	vec_free(findings);
}

bool findings_see_all(const struct reading *reading)
{
	const struct dataset *dataset = reading->dataset;
	bool has_fatal = false;

	vec_for(stream, &reading->profile->streams)
		has_fatal |= stream_is(stream, STREAM_FATAL);
	return has_fatal && dataset_covered(dataset) >= SHORTEST_VERDICT &&
	       reading->profile->info.mode == MODE_WALL && !reading->measure->is_event &&
	       dataset->lens.awaiting != AWAITING_ONLY && !dataset->filter.gil_only &&
	       !dataset->filter.thread && !request_filter_is_set(&dataset->filter.requests) &&
	       !reading->out_of_focus && (reading->weight || reading->idle.weight);
}

char *finding_command(const struct found *finding, const char *source)
{
	return finding->is_live ? mem_format("sudo pyebpf %s", finding->more)
	                        : mem_format("pyebpf report%s %s", source, finding->more);
}
