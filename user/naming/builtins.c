#include "naming/builtins.h"

#include <ctype.h>

#include "base/text.h"

#define MAX_BUILTINS 100000

struct entry {
	u32 name; /* An offset into `names`. */
	u16 own;  /* Where the part after the owner starts. */
	bool has_owner;
	bool is_shared;
};

void builtins_free(struct builtins *builtins)
{
	hashmap_free(&builtins->by_address);
	vec_free(&builtins->names);
}

size_t builtins_bytes(const struct builtins *builtins)
{
	return builtins->by_address.cap * (sizeof(struct entry) + sizeof(u64) + sizeof(u32)) +
	       builtins->names.cap;
}

static const char *owner_as_written(const char *owner)
{
	if (strcmp(owner, "builtins") == 0 || strcmp(owner, "__builtin__") == 0)
		return "";
	return owner + (text_starts_with(owner, "builtins.") ? strlen("builtins.") : 0);
}

void builtins_add(struct builtins *builtins, u64 address, const char *owner, const char *name)
{
	if (!builtins->by_address.key_size)
		builtins->by_address = HASHMAP(u64, struct entry);

	struct entry *known = hashmap_find(&builtins->by_address, &address);
	const char *prefix = owner_as_written(owner);
	SCOPED(mem_release) char *whole = mem_format("%s%s%s", prefix, *prefix ? "." : "", name ? name : "");

	if (known) {
		const char *text = builtins->names.items + known->name;

		known->is_shared |=
		        !name || (*owner && known->has_owner ? strcmp(text, whole) != 0
		                                             : strcmp(text + known->own, name) != 0);
		if (known->is_shared || known->has_owner || !*owner)
			return;
	} else if (builtins->by_address.len >= MAX_BUILTINS) {
		return;
	}
	*(struct entry *)hashmap_put(&builtins->by_address, &address) = (struct entry){
	        (u32)builtins->names.len, (u16)(*prefix ? strlen(prefix) + 1 : 0), *owner, !name};
	vec_append(&builtins->names, whole, strlen(whole) + 1);
}

static const struct entry *entry_at(const struct builtins *builtins, u64 address)
{
	return hashmap_find_words(&builtins->by_address, address, address);
}

void builtins_add_piece(struct builtins *builtins, u64 function, u64 piece)
{
	const struct entry *whole = entry_at(builtins, function);

	if (whole && !entry_at(builtins, piece)) {
		struct entry copy = *whole;

		*(struct entry *)hashmap_put(&builtins->by_address, &piece) = copy;
	}
}

bool builtins_is_settled(const struct builtins *builtins, u64 address)
{
	const struct entry *entry = entry_at(builtins, address);

	return entry && (entry->has_owner || entry->is_shared);
}

const char *builtins_find(const struct builtins *builtins, u64 address)
{
	const struct entry *entry = entry_at(builtins, address);

	return entry && !entry->is_shared ? builtins->names.items + entry->name : NULL;
}

bool builtins_is_name(const char *text)
{
	if (!isalpha((u8)*text) && *text != '_')
		return false;
	while (isalnum((u8)*text) || (*text && strchr("_.-", *text)))
		text++;
	return !*text;
}

bool builtins_are_flags(u32 flags)
{
	/* METH_VARARGS, with METH_KEYWORDS, METH_NOARGS, METH_O, METH_FASTCALL, with keywords, with
	 * METH_METHOD. */
	static const u32 conventions[] = {0x1, 0x3, 0x4, 0x8, 0x80, 0x82, 0x282};
	/* METH_CLASS, METH_STATIC and METH_COEXIST. */
	const u32 bindings = 0x70;

	for (size_t i = 0; i < COUNT(conventions); i++)
		if ((flags & ~bindings) == conventions[i])
			return true;
	return false;
}
