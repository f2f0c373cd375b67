/*
 * rel_cache.h
 *	  Descriptions of tables, kept until one of the tables is altered.
 *
 * Only catalog facts are cached, never rows.
 */
#ifndef RESCHED_REL_CACHE_H
#define RESCHED_REL_CACHE_H

typedef struct CacheEntry CacheEntry;

/* Allocates in CurrentMemoryContext, and calls cache_depend or cache_watch before it reads about any table. */
typedef void *(*CacheBuilder)(CacheEntry *entry, Oid key);

/*
 * Returns a description that is current, with its tables locked until the end
 * of the transaction.  Its memory lasts at least as long.
 */
extern void *cache_fetch(Oid key, CacheBuilder build);

/* With no entry, it only locks the table. */
extern void cache_depend(CacheEntry *entry, Oid relid);

/* For a partition, which is locked only while it is read, so that a transaction's locks stay few. */
extern void cache_watch(CacheEntry *entry, Oid relid);

/* For a builder: what it returns is to be thrown away. */
extern void cache_start_again(CacheEntry *entry);

#endif
