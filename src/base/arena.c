#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#ifdef __SANITIZE_ADDRESS__
#define CHUNK_SIZE 1U /* so that the sanitizer sees where each allocation ends */
#else
#define CHUNK_SIZE 65536U
#endif

#define FIRST_CHUNK_SIZE 1024U /* many arenas hold only a few strings */

struct chunk {
	struct chunk *next;
	size_t used, size;
	_Alignas(16) char bytes[];
};

void *arena_alloc(struct arena *a, size_t size)
{
	struct chunk *c = a->chunks;

	size = ROUND_UP(size, 16);
	if (!c || c->size - c->used < size) {
		size_t usual = MIN(c ? 4 * c->size : FIRST_CHUNK_SIZE, CHUNK_SIZE);

		c = xcalloc(1, sizeof(*c) + MAX(size, usual));
		c->size = MAX(size, usual);
		c->next = a->chunks;
		a->chunks = c;
	}
	c->used += size;
	return c->bytes + c->used - size;
}

char *arena_strndup(struct arena *a, const char *text, size_t length)
{
	char *copy = arena_alloc(a, length + 1);

	if (length)
		memcpy(copy, text, length);
	return copy;
}

char *arena_printf(struct arena *a, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
	va_end(args);

	char *text = arena_alloc(a, size);

	va_start(args, format);
	vsnprintf(text, size, format, args);
	va_end(args);
	return text;
}

void arena_release(struct arena *a)
{
	while (a->chunks) {
		struct chunk *next = a->chunks->next;

		free(a->chunks);
		a->chunks = next;
	}
}

void *vec_grow(struct arena *a, void *elements, size_t count, size_t *room, size_t size)
{
	if (elements && count < *room)
		return elements;
	*room = MAX(count * 2, 4U);

	void *larger = arena_alloc(a, *room * size);

	if (elements)
		memcpy(larger, elements, count * size);
	return larger;
}
