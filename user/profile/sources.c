#include "profile/sources.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

/* Charged for each text, which bounds their number and so the time of a search. */
#define ENTRY_BYTES 4096

struct source_digest source_digest_of(const char *text, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits(text, size);
	struct source_digest digest;

	snprintf(digest.hex, sizeof(digest.hex), "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
	return digest;
}

void sources_free(struct sources *sources)
{
	vec_for(source, &sources->texts)
		free(source->text);
	vec_free(&sources->texts);
	sources->bytes = 0;
}

bool sources_add(struct sources *sources, const char *text, size_t size)
{
	if (!size || size > SOURCE_MAX_BYTES || memchr(text, 0, size))
		return false;

	struct source_digest digest = source_digest_of(text, size);

	if (sources_find(sources, digest.hex))
		return true;
	if (sources->bytes + size > SOURCES_MAX_BYTES)
		return false;
	vec_push(&sources->texts, (struct source_text){digest, mem_copy(text, size)});
	sources->bytes += size + ENTRY_BYTES;
	return true;
}

const char *sources_find(const struct sources *sources, const char *digest)
{
	vec_for(source, &sources->texts)
		if (strcmp(source->digest.hex, digest) == 0)
			return source->text;
	return NULL;
}
