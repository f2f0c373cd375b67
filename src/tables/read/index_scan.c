/*
 * index_scan.c
 *	  Searching the index that finds a key's rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "tables/read/index_scan.h"
#include "util/pg_allocator.h"
#include "util/text_hash.h"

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
			add_scan_key(keys, &count, &index->keys[i], selection->key[i]);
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

static int
search_index(Relation table, Relation index, ScanKey keys, int key_count, Snapshot snapshot, SortItem **found)
{
#if PG_VERSION_NUM >= 180000
	IndexScanDesc scan = index_beginscan(table, index, snapshot, NULL, key_count, 0);
#else
	IndexScanDesc scan = index_beginscan(table, index, snapshot, key_count, 0);
#endif
	ItemPointer tid;
	int count = 0;
	int allocated = 0;

	*found = NULL;
	index_rescan(scan, keys, key_count, NULL, 0);
	while ((tid = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		*found = array_reserve(&pg_allocator, *found, count, &allocated, sizeof(SortItem));
		(*found)[count++] = (SortItem){position_of(tid), 0};
	}
	index_endscan(scan);
	return sort_unique(*found, count);
}

int
index_positions(const TableDesc *desc, const Leaf *leaf, Relation table, const Selection *selection, Snapshot snapshot,
				SortItem **found)
{
	ScanKeyData keys[MAX_KEY_COLUMNS + 1];
	const IndexDesc *chosen = selection->key_count > 0 ? &leaf->index : &leaf->window_index;
	int key_count = OidIsValid(chosen->oid) ? make_scan_keys(desc, chosen, selection, keys) : 0;
	Relation index = key_count == 0 && !chosen->is_selective ? NULL : open_index(desc, leaf, chosen->oid);
	int count = -1;

	if (index == NULL)
		return count;

	/* A partition is not locked between scans, so its index may have been dropped since it was chosen. */
	if (index->rd_index->indisvalid && !is_too_new(index, snapshot))
		count = search_index(table, index, keys, key_count, snapshot, found);
	index_close(index, leaf_is_partition(desc, leaf) ? AccessShareLock : NoLock);
	return count;
}
