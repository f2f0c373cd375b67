/*
 * allocator.h
 *	  What the algorithms need from their caller: memory and a way to be cancelled.
 *
 * Either callback may raise an error and never return, so the algorithms hold
 * nothing that needs freeing: the caller releases all blocks together.
 */
#ifndef RESCHED_ALLOCATOR_H
#define RESCHED_ALLOCATOR_H

#include <stddef.h>
#include <string.h>

typedef struct Allocator
{
	/* As realloc, except that it never returns NULL.  A resized block lives as long as it would have. */
	void *(*resize)(void *block, size_t size);
	void (*check_cancel)(void);

	/* Takes a block back early, so that its memory is reused while it is in the cache.  May be NULL. */
	void (*release)(void *block);
} Allocator;

static inline void *
allocate(const Allocator *alloc, size_t count, size_t size)
{
	return alloc->resize(NULL, count * size);
}

static inline void *
allocate_zeroed(const Allocator *alloc, size_t count, size_t size)
{
	return memset(allocate(alloc, count, size), 0, count * size);
}

static inline void
deallocate(const Allocator *alloc, void *block)
{
	if (alloc->release != NULL && block != NULL)
		alloc->release(block);
}

/* Returns the array with room for so many more items, at least doubling *allocated if need be. */
static inline void *
array_reserve_more(const Allocator *alloc, void *items, int count, int more, int *allocated, size_t size)
{
	if (more <= *allocated - count)
		return items;
	*allocated = *allocated > 0 ? *allocated * 2 : 8;
	*allocated = more <= *allocated - count ? *allocated : count + more;
	return alloc->resize(items, (size_t) *allocated * size);
}

static inline void *
array_reserve(const Allocator *alloc, void *items, int count, int *allocated, size_t size)
{
	return array_reserve_more(alloc, items, count, 1, allocated, size);
}

#define CACHE_LINE_SIZE 64

/* gcc takes a function that only prefetches to do nothing, and drops its calls unless it has inlined them first. */
#define PREFETCHER static inline __attribute__((always_inline))

/* Says that the bytes will soon be written. */
PREFETCHER void
prefetch(const void *start, size_t size)
{
	for (size_t at = 0; at < size + CACHE_LINE_SIZE - 1; at += CACHE_LINE_SIZE)
		__builtin_prefetch((const char *) start + (at < size ? at : size - 1), 1);
}

#endif
