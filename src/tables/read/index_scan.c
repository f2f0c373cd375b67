/*
 * index_scan.c
 *	  Searching the index that finds a key's rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "tables/read/index_scan.h"
#include "util/pg_allocator.h"
#include "util/text_hash.h"

/* Killing entries takes a second search, so it waits until there are this many, and they are this part of all. */
#define LEAST_DEAD 16
#define LEAST_DEAD_SHARE 8

/* Keeps the keys in order of position, as a btree needs them. */
static void
add_scan_key(ScanKey keys, int *count, const IndexColumn *column, Datum value)
{
	int at = (*count)++;

	for (; at > 0 && keys[at - 1].sk_attno > column->position; at--)
		keys[at] = keys[at - 1];
	if (column->strategy == TEXT_HASH_STRATEGY)
		value = UInt32GetDatum(text_hash(value, column->collation));
	ScanKeyEntryInitialize(
		&keys[at], 0, column->position, column->strategy, InvalidOid, column->collation, column->procedure, value);
}

static int
make_scan_keys(const TableDesc *desc, const IndexDesc *index, const Selection *selection, ScanKey keys)
{
	int count = 0;

	for (int i = 0; i < selection->key_count; i++)
		if (index->keys[i].position != InvalidAttrNumber)
			add_scan_key(keys,
						 &count,
						 &index->keys[i],
						 index->keys[i].is_hash ? key_column_hash(&desc->key.columns[i], selection->key[i])
												: selection->key[i]);
	if (index->window.position != InvalidAttrNumber && !span_contains(selection->span, SPAN_ALWAYS))
		add_scan_key(keys, &count, &index->window, span_to_range(selection->span, desc->window.type));
	return count;
}

/* As for the planner: a new index may not lead to the versions that an old snapshot sees. */
static bool
is_too_new(Relation index, Snapshot snapshot)
{
	return IsMVCCSnapshot(snapshot) && index->rd_index->indcheckxmin &&
		   !TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data), TransactionXmin);
}

/* GiST holds no pin, so a position may be reused and listed again during the scan. */
static int
sort_unique(SortItem *positions, int count)
{
	int kept = 0;

	sort_items(&pg_allocator, positions, count);
	for (int i = 0; i < count; i++)
		if (kept == 0 || positions[i].key != positions[kept - 1].key)
			positions[kept++] = positions[i];
	return kept;
}

/* A search of one of a leaf's indexes. */
typedef struct Search
{
	Relation index;
	LOCKMODE lock; /* to release at its end */
	IndexScanDesc scan;
} Search;

static void
search_end(const Search *search)
{
	if (search->scan != NULL)
		index_endscan(search->scan);
	if (search->index != NULL)
		index_close(search->index, search->lock);
}

/* It has no scan if no index serves, but must be ended all the same. */
static Search
search_begin(const TableDesc *desc, const Leaf *leaf, Relation table, const Selection *selection, Snapshot snapshot)
{
	ScanKeyData keys[MAX_KEY_COLUMNS + 1];
	const IndexDesc *chosen = selection->key_count > 0 ? &leaf->index : &leaf->window_index;
	int key_count = OidIsValid(chosen->oid) ? make_scan_keys(desc, chosen, selection, keys) : 0;
	Search search = {.lock = leaf_is_partition(desc, leaf) ? AccessShareLock : NoLock};

	if (key_count > 0 || chosen->coverage == COVERS_RARE_ROWS)
		search.index = open_index(desc, leaf, chosen->oid);

	/* A partition is not locked between scans, so its index may have been dropped since it was chosen. */
	if (search.index == NULL || !search.index->rd_index->indisvalid || is_too_new(search.index, snapshot))
		return search;
#if PG_VERSION_NUM >= 180000
	search.scan = index_beginscan(table, search.index, snapshot, NULL, key_count, 0);
#else
	search.scan = index_beginscan(table, search.index, snapshot, key_count, 0);
#endif
	index_rescan(search.scan, keys, key_count, NULL, 0);
	return search;
}

static int
list_positions(IndexScanDesc scan, SortItem **found)
{
	ItemPointer tid;
	int count = 0;
	int allocated = 0;

	*found = NULL;
	while ((tid = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		*found = array_reserve(&pg_allocator, *found, count, &allocated, sizeof(SortItem));
		(*found)[count++] = (SortItem){position_of(tid), 0};
	}
	return sort_unique(*found, count);
}

int
index_positions(const TableDesc *desc, const Leaf *leaf, Relation table, const Selection *selection, Snapshot snapshot,
				SortItem **found)
{
	Search search = search_begin(desc, leaf, table, selection, snapshot);
	int count = search.scan == NULL ? -1 : list_positions(search.scan, found);

	search_end(&search);
	return count;
}

static int
compare_positions(const void *a, const void *b)
{
	return COMPARE(((const SortItem *) a)->key, ((const SortItem *) b)->key);
}

/*
 * We only fetch the rows that seemed dead, as an ordinary index scan would.  The server then decides anew whether each
 * is dead to all, and kills its entry by its own rules.  So a wrong guess, or a position that has been used again, does
 * no harm.
 */
static void
fetch_dead(IndexScanDesc scan, Relation table, const SortItem *positions, int count)
{
	TupleTableSlot *slot = table_slot_create(table, NULL);
	ItemPointer tid;

	while ((tid = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		const SortItem *known =
			bsearch(&(SortItem){position_of(tid), 0}, positions, count, sizeof(SortItem), compare_positions);

		CHECK_FOR_INTERRUPTS();
		if (known != NULL && known->value != 0)
			(void) index_fetch_heap(scan, slot);
	}
	ExecDropSingleTupleTableSlot(slot);
}

/* A standby neither kills entries nor heeds those that its primary has killed. */
void
index_kill_dead(const TableDesc *desc, const Leaf *leaf, Relation table, const Selection *selection,
				const SortItem *positions, int count)
{
	int64 dead = 0;
	SnapshotData not_dead = {0};
	Search search;

	for (int i = 0; i < count; i++)
		dead += positions[i].value;
	if (dead < Max(LEAST_DEAD, count / LEAST_DEAD_SHARE) || TransactionStartedDuringRecovery())
		return;
	InitNonVacuumableSnapshot(not_dead, GlobalVisTestFor(table));
	search = search_begin(desc, leaf, table, selection, &not_dead);
	if (search.scan != NULL)
		fetch_dead(search.scan, table, positions, count);
	search_end(&search);
}
