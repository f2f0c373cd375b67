/*
 * rel_cache.c
 *	  Descriptions of tables, kept until one of the tables is altered.
 *
 * Indexes are part of a description.  That is safe because a change to a
 * table's valid indexes invalidates the table, and one made concurrently waits
 * for the table's lockers before the old index stops receiving rows.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/pg_list.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "util/rel_cache.h"
#include "util/xact_lock.h"

typedef struct CacheKey
{
	CacheBuilder build;
	uint64 oid; /* wide, so that there is no padding to hash */
} CacheKey;

struct CacheEntry
{
	CacheKey key;
	bool stale;
	List *relids;		   /* in CacheMemoryContext, as a failed build must not free it */
	List *watched;		   /* the same, but not locked */
	MemoryContext context; /* NULL unless the description is complete */
	void *description;
	uint64 locked_in; /* the epoch in which its tables were last locked */
};

static HTAB *entries;

/* It moves on when locks that were taken here may be lost: a transaction ends, or a subtransaction aborts. */
static uint64 epoch = 1;

static void
at_transaction_event(XactEvent event, void *unused)
{
	epoch++;
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId own, SubTransactionId parent, void *unused)
{
	epoch += event == SUBXACT_EVENT_ABORT_SUB;
}

static void
invalidate(Datum unused, Oid relid)
{
	HASH_SEQ_STATUS status;
	CacheEntry *entry;

	hash_seq_init(&status, entries);
	while ((entry = hash_seq_search(&status)) != NULL)
		if (!OidIsValid(relid) || list_member_oid(entry->relids, relid) || list_member_oid(entry->watched, relid))
			entry->stale = true;
}

static CacheEntry *
find_entry(CacheKey key)
{
	CacheEntry *entry;
	bool found;

	if (entries == NULL)
	{
		HASHCTL control = {.keysize = sizeof(CacheKey), .entrysize = sizeof(CacheEntry)};

		entries = hash_create("resched descriptions", 16, &control, HASH_ELEM | HASH_BLOBS);
		CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
		RegisterXactCallback(at_transaction_event, NULL);
		RegisterSubXactCallback(at_subtransaction_event, NULL);
	}
	entry = hash_search(entries, &key, HASH_ENTER, &found);
	if (!found)
		*entry = (CacheEntry){.key = key};
	return entry;
}

static void
rebuild(CacheEntry *entry)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "resched description", ALLOCSET_SMALL_SIZES);
	MemoryContext caller;

	/* A caller further up may still be using the old description. */
	if (entry->context != NULL)
		MemoryContextSetParent(entry->context, TopTransactionContext);
	list_free(entry->relids);
	list_free(entry->watched);
	*entry = (CacheEntry){.key = entry->key};

	caller = MemoryContextSwitchTo(context);
	entry->description = entry->key.build(entry, (Oid) entry->key.oid);
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, CacheMemoryContext);
	entry->context = context;
}

void *
cache_fetch(Oid key, CacheBuilder build)
{
	CacheEntry *entry = find_entry((CacheKey){build, key});

	/* Taking a lock is what brings news of changes.  Taking it again brings none. */
	for (int i = 0; entry->locked_in != epoch && !entry->stale && i < list_length(entry->relids); i++)
		lock_relation(list_nth_oid(entry->relids, i), AccessShareLock);
	while (entry->stale || entry->context == NULL)
		rebuild(entry);
	entry->locked_in = epoch;
	return entry->description;
}

void
cache_depend(CacheEntry *entry, Oid relid)
{
	MemoryContext caller;

	lock_relation(relid, AccessShareLock);
	if (entry == NULL)
		return;
	caller = MemoryContextSwitchTo(CacheMemoryContext);
	entry->relids = list_append_unique_oid(entry->relids, relid);
	MemoryContextSwitchTo(caller);
}

void
cache_watch(CacheEntry *entry, Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);

	if (entry != NULL)
		entry->watched = lappend_oid(entry->watched, relid);
	MemoryContextSwitchTo(caller);
}

void
cache_start_again(CacheEntry *entry)
{
	entry->stale = true;
}
