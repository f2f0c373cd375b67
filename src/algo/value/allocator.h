/*
 * allocator.h
 *	  What the core needs from its caller: memory and a way to be cancelled.
 *
 * Either callback may jump out of the core and never return, so the core holds
 * nothing that needs freeing: the caller releases all blocks together.
 */
#ifndef RESCHED_ALGO_VALUE_ALLOCATOR_H
#define RESCHED_ALGO_VALUE_ALLOCATOR_H

#include <stddef.h>
#include <string.h>

typedef struct Env
{
	/* As realloc, except that it never returns NULL.  A resized block lives as long as it would have. */
	void *(*resize)(void *block, size_t size);
	void (*check_cancel)(void);

	/* Takes a block back early, so that its memory is reused while it is in the cache.  May be NULL. */
	void (*release)(void *block);
} Env;

static inline void *
env_alloc(const Env *env, size_t count, size_t size)
{
	return env->resize(NULL, count * size);
}

static inline void *
env_zalloc(const Env *env, size_t count, size_t size)
{
	return memset(env_alloc(env, count, size), 0, count * size);
}

static inline void
env_release(const Env *env, void *block)
{
	if (env->release != NULL && block != NULL)
		env->release(block);
}

/* Returns the array with room for so many more items, at least doubling *room if need be. */
static inline void *
env_reserve_more(const Env *env, void *items, int count, int more, int *room, size_t size)
{
	if (more <= *room - count)
		return items;
	*room = *room > 0 ? *room * 2 : 8;
	*room = more <= *room - count ? *room : count + more;
	return env->resize(items, (size_t) *room * size);
}

static inline void *
env_reserve(const Env *env, void *items, int count, int *room, size_t size)
{
	return env_reserve_more(env, items, count, 1, room, size);
}

#endif
