/*
 * index_scan.h
 *	  Searching the index that finds a key's rows.
 */
#ifndef RESCHED_INDEX_SCAN_H
#define RESCHED_INDEX_SCAN_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "algo/value/sort.h"
#include "tables/read/table_desc.h"

/* Which rows of a table are wanted. */
typedef struct Selection
{
	const Datum *key;
	int key_count; /* leading columns of the key that must match; 0 for all rows */
	Span span;

	/* Optional: the only keys that are wanted.  Rows of others may be visited all the same. */
	const List *among;

	/* Optional: told beforehand how many rows the index has found. */
	void (*expect)(int rows, void *state);

	/* Optional: takes a heap page's versions together, in place of the visitor. */
	void (*visit_page)(const TableDesc *desc, const RowVersion *const *versions, int count, void *state);
} Selection;

/*
 * The heap positions of at least the selected rows, ascending and each once:
 * the key of an item is its block and offset.  Returns their number, or -1 if
 * the table must be read whole.
 */
extern int index_positions(const TableDesc *desc, const Leaf *leaf, Relation table, const Selection *selection,
						   Snapshot snapshot, SortItem **found);

/*
 * Has later searches pass over the entries of dead rows, if there are enough to pay for it.  The positions are those
 * that index_positions() gave, with a value of 1 for each that seems dead.
 */
extern void index_kill_dead(const TableDesc *desc, const Leaf *leaf, Relation table, const Selection *selection,
							const SortItem *positions, int count);

static inline BlockNumber
position_block(const SortItem *position)
{
	return (BlockNumber) (position->key >> 16);
}

static inline OffsetNumber
position_offset(const SortItem *position)
{
	return (OffsetNumber) position->key;
}

static inline int64
position_of(const ItemPointerData *tid)
{
	return (int64) ItemPointerGetBlockNumberNoCheck(tid) << 16 | ItemPointerGetOffsetNumberNoCheck(tid);
}

#endif
