#include "naming/getter.h"

#include "binary/instruction.h"

#define MAX_STEPS 400
#define MAX_PATHS 8
#define MAX_CALLS 4

struct path {
	struct expression registers[REGISTER_COUNT];
	u64 address;
	u64 returns[MAX_CALLS];
	size_t depth;
};

struct tracer {
	const struct getter_source *source;
	struct decoder decoder;
	struct path now;
	struct path untried[MAX_PATHS];
	size_t untried_count;
	struct expression result;
};

static const struct expression unknown = {.origin = ORIGIN_UNKNOWN};

static struct expression constant(u64 value)
{
	return (struct expression){.origin = ORIGIN_CONSTANT, .offsets = {value}};
}

static bool is_constant(struct expression e)
{
	return e.origin == ORIGIN_CONSTANT && !e.loads;
}

static struct expression add(struct expression a, struct expression b)
{
	if (is_constant(a) || (a.origin == ORIGIN_THREAD && !a.loads && !is_constant(b))) {
		struct expression swapped = a;

		a = b;
		b = swapped;
	}
	if (b.origin == ORIGIN_THREAD && !a.loads && !b.loads && a.origin == ORIGIN_TLS_OFFSET)
		a.origin = ORIGIN_TLS_INITIAL;
	else if (b.origin == ORIGIN_THREAD && !a.loads && !b.loads && a.origin == ORIGIN_DESCRIPTOR_OFFSET)
		a.origin = ORIGIN_TLS_DESCRIPTOR;
	else if (!is_constant(b))
		return unknown;
	a.offsets[a.loads] += b.offsets[0];
	return a;
}

static struct expression sum(const struct tracer *t, const struct instruction *step)
{
	struct expression index = t->now.registers[step->index];

	if (is_constant(index))
		index.offsets[0] *= step->scale;
	else if (step->scale != 1)
		return unknown;

	struct expression total = add(add(t->now.registers[step->base], index), constant(step->constant));

	return step->thread_relative ? add(total, t->now.registers[REGISTER_THREAD_POINTER]) : total;
}

static const Elf64_Rela *relocation_at(const struct tracer *t, struct expression address)
{
	return is_constant(address) ? relocations_find(t->source->relocations, address.offsets[0]) : NULL;
}

static struct expression load(const struct tracer *t, struct expression address)
{
	const Elf64_Rela *relocation = relocation_at(t, address);
	Elf64_Sym symbol = relocation_symbol(relocation, t->source->dynamic);

	if (relocation_kind(relocation) == RELOCATION_TLS_OFFSET)
		return (struct expression){.origin = ORIGIN_TLS_OFFSET, .slot = address.offsets[0]};
	if (relocation_kind(relocation) == RELOCATION_ADDRESS)
		return symbol.st_shndx != SHN_UNDEF ? constant(symbol.st_value) : unknown;
	if (address.loads == GETTER_MAX_LOADS)
		return unknown;
	address.offsets[++address.loads] = 0;
	return address;
}

/* Returns whether the path goes on. */
static bool leave_function(struct tracer *t)
{
	if (t->now.depth) {
		t->now.address = t->now.returns[--t->now.depth];
		return true;
	}
	if (t->now.registers[REGISTER_RESULT].loads)
		t->result = t->now.registers[REGISTER_RESULT];
	return false;
}

static bool call_tls_helper(struct tracer *t)
{
	struct expression *registers = t->now.registers;

	if (relocation_kind(relocation_at(t, registers[REGISTER_RESULT])) == RELOCATION_TLS_DESCRIPTOR)
		registers[REGISTER_RESULT] = (struct expression){
		        .origin = ORIGIN_DESCRIPTOR_OFFSET, .slot = registers[REGISTER_RESULT].offsets[0]};
	else if (relocation_kind(relocation_at(t, registers[REGISTER_ARGUMENT])) == RELOCATION_TLS_MODULE)
		registers[REGISTER_RESULT] = (struct expression){
		        .origin = ORIGIN_TLS_MODULE, .slot = registers[REGISTER_ARGUMENT].offsets[0]};
	else
		return false;
	registers[REGISTER_ARGUMENT] =
	        REGISTER_ARGUMENT == REGISTER_RESULT ? registers[REGISTER_RESULT] : unknown;
	return true;
}

static bool transfer(struct tracer *t, const struct instruction *step)
{
	struct expression argument = t->now.registers[REGISTER_ARGUMENT];
	struct expression to = step->indirect ? load(t, sum(t, step)) : sum(t, step);

	if (step->kind == DO_CALL && call_tls_helper(t))
		return true;
	/* A key's value on its way to pthread_getspecific(), however many wrappers lie between. */
	if (argument.origin == ORIGIN_CONSTANT && argument.loads == 1 && !argument.offsets[1]) {
		t->result = argument;
		return false;
	}
	if (!is_constant(to) || (step->kind == DO_CALL && t->now.depth == MAX_CALLS))
		return false;
	if (step->kind == DO_CALL)
		t->now.returns[t->now.depth++] = step->next;
	t->now.address = to.offsets[0];
	return true;
}

static bool execute(struct tracer *t)
{
	struct instruction step;
	struct expression value = unknown;

	if (!decoder_read(&t->decoder, t->now.address, &step))
		return false;
	t->now.address = step.next;
	switch (step.kind) {
	case DO_SUM:
		value = sum(t, &step);
		break;
	case DO_LOAD:
		value = load(t, sum(t, &step));
		break;
	case DO_ADD_LOADED:
		value = add(t->now.registers[step.target], load(t, sum(t, &step)));
		break;
	case DO_BRANCH:
		if (t->untried_count < MAX_PATHS) {
			t->untried[t->untried_count] = t->now;
			t->untried[t->untried_count++].address = step.constant;
		}
		break;
	case DO_CALL:
	case DO_JUMP:
		return transfer(t, &step);
	case DO_RETURN:
		return leave_function(t);
	case DO_TRAP:
		return false;
	case DO_OTHER:
		break;
	}
	if (step.target != REGISTER_ZERO)
		t->now.registers[step.target] = value;
	return true;
}

struct expression getter_trace(const struct getter_source *source, u64 function)
{
	SCOPED(mem_release) struct tracer *t = NEW(struct tracer);

	t->source = source;
	t->now.address = function;
	t->now.registers[REGISTER_ARGUMENT] = t->now.registers[REGISTER_ZERO] = constant(0);
	t->now.registers[REGISTER_THREAD_POINTER].origin = ORIGIN_THREAD;
	decoder_open(&t->decoder, source->image);
	for (int steps = 0; function && steps < MAX_STEPS && t->result.origin == ORIGIN_UNKNOWN; steps++) {
		if (execute(t))
			continue;
		if (!t->untried_count)
			break;
		t->now = t->untried[--t->untried_count];
	}
	decoder_close(&t->decoder);
	return t->result;
}
