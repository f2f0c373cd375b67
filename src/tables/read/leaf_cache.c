/*
 * leaf_cache.c
 *	  Descriptions of partitions, which outlast the description of their table.
 *
 * Each new partition makes the table's description stale, and stale ones are kept until the transaction ends.  They
 * share these, so that the other partitions are neither described nor kept again.
 *
 * A description of a table watches its partitions, so whatever discards one of these makes all its users stale.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "tables/read/table_desc.h"
#include "util/catalog.h"

typedef struct KeptLeaf
{
	Leaf *leaf;
	char *signature;
	MemoryContext context;
	struct KeptLeaf *next;
} KeptLeaf;

typedef struct Partition
{
	Oid relid;
	KeptLeaf *kept; /* one for each signature */
} Partition;

static HTAB *partitions;
static uint64 invalidations;

/* A caller further up may still be using them. */
static void
discard(Partition *partition)
{
	KeptLeaf *next;

	for (KeptLeaf *kept = partition->kept; kept != NULL; kept = next)
	{
		next = kept->next;
		if (TopTransactionContext != NULL)
			MemoryContextSetParent(kept->context, TopTransactionContext);
		else
			MemoryContextDelete(kept->context);
	}
	(void) hash_search(partitions, &partition->relid, HASH_REMOVE, NULL);
}

static void
invalidate(Datum unused, Oid relid)
{
	HASH_SEQ_STATUS status;
	Partition *partition;

	invalidations++;
	if (!OidIsValid(relid))
	{
		hash_seq_init(&status, partitions);
		while ((partition = hash_seq_search(&status)) != NULL)
			discard(partition);
	}
	else if ((partition = hash_search(partitions, &relid, HASH_FIND, NULL)) != NULL)
		discard(partition);
}

static HTAB *
all_partitions(void)
{
	if (partitions == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Partition)};

		partitions = hash_create("resched partitions", 16, &control, HASH_ELEM | HASH_BLOBS);
		CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
	}
	return partitions;
}

char *
leaf_cache_signature(const TableDesc *desc)
{
	const WindowColumns *window = &desc->window;
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(
		&text, "%u %u %d %d", desc->relid, table_owner(desc->relid), desc->rarely_false, desc->few_per_key);
	appendStringInfo(&text, " %d %d %d %d", window->start, window->end, window->open_start, window->closed_end);
	for (int i = 0; i < desc->key.count; i++)
		appendStringInfo(&text, " %u", desc->key.columns[i].collation);
	for (int i = 0; i < desc->column_count; i++)
		appendStringInfo(&text, " %s %u", quote_identifier(desc->names[i]), desc->types[i]);
	appendStringInfo(&text, " %s", nodeToString(desc->predicate));
	return text.data;
}

Leaf *
leaf_cache_find(Oid relid, const char *signature, TransactionId attached_by)
{
	const Partition *partition = hash_search(all_partitions(), &relid, HASH_FIND, NULL);

	for (const KeptLeaf *kept = partition == NULL ? NULL : partition->kept; kept != NULL; kept = kept->next)
		if (kept->leaf->attached_by == attached_by && strcmp(kept->signature, signature) == 0)
			return kept->leaf;
	return NULL;
}

static void
keep(KeptLeaf *kept)
{
	bool found;
	Partition *partition = hash_search(partitions, &kept->leaf->relid, HASH_ENTER, &found);

	kept->next = found ? partition->kept : NULL;
	partition->kept = kept;
	MemoryContextSetParent(kept->context, CacheMemoryContext);
}

Leaf *
leaf_cache_describe(const TableDesc *desc, Relation table, const char *signature, TransactionId attached_by)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "resched partition", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	KeptLeaf *kept = palloc(sizeof(KeptLeaf));
	uint64 invalidations_before = invalidations;

	(void) all_partitions();
	*kept = (KeptLeaf){describe_leaf(desc, table, attached_by), pstrdup(signature), context, NULL};
	MemoryContextSwitchTo(caller);
	if (invalidations == invalidations_before && !kept->leaf->has_busy_index)
		keep(kept);
	return kept->leaf;
}
