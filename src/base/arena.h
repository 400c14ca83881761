/* arena.h - memory that is freed all at once, and growing arrays that live in it. */
#pragma once

#include "base/util.h"

struct arena {
	struct chunk *chunks;
};

/* Zeroed. Never fails. */
void *arena_alloc(struct arena *a, size_t size) __attribute__((returns_nonnull));
char *arena_strndup(struct arena *a, const char *text, size_t length)
	__attribute__((returns_nonnull));
char *arena_printf(struct arena *a, const char *format, ...) PRINTF_LIKE(2, 3)
	__attribute__((returns_nonnull));
void arena_release(struct arena *a);

#define arena_new(a, type) ((type *)arena_alloc(a, sizeof(type)))

/* A zeroed VEC is empty. A push may move the elements, and what it pushes must not push too. */
#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *at;                                                                          \
		size_t count, room;                                                                \
	}

void *vec_grow(struct arena *a, void *elements, size_t count, size_t *room, size_t size)
	__attribute__((returns_nonnull));

#define vec_push(a, v, ...)                                                                        \
	((v)->at = vec_grow(a, (v)->at, (v)->count, &(v)->room, sizeof(__typeof__(*(v)->at))),     \
	 (v)->at[(v)->count] = (__VA_ARGS__), (void)(v)->count++)

/* `item` points at each element in turn. */
#define vec_each(item, v)                                                                          \
	for (__auto_type item = (v)->at; item && item < (v)->at + (v)->count; item++)

typedef VEC(const char *) strings;
