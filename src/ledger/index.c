/*
 * index.c
 *	  Choosing and searching the index that finds a key's rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_operator.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "ledger/catalog.h"
#include "ledger/env.h"
#include "ledger/hashed_text.h"
#include "ledger/index.h"

static IndexColumn
column_with_operator(Relation index, int position, Oid operator)
{
	int strategy = get_op_opfamily_strategy(operator, index->rd_opfamily[position]);

	if (strategy == 0)
		return (IndexColumn){0};
	if (index->rd_opfamily[position] == hashed_text_family())
		strategy = HASHED_TEXT_STRATEGY;
	return (IndexColumn){position + 1, strategy, get_opcode(operator), index->rd_indcollation[position]};
}

static IndexColumn
find_key_column(Relation index, const Source *source, const Leaf *leaf, int column)
{
	Oid equality = lookup_type_cache(source->types[column], TYPECACHE_EQ_OPR)->eq_opr;

	/* A btree is only good for its leading columns. */
	int searchable = index->rd_rel->relam == BTREE_AM_OID ? source->key.count : INDEX_MAX_KEYS;

	for (int i = 0; i < Min(searchable, IndexRelationGetNumberOfKeyAttributes(index)); i++)
		if (index->rd_index->indkey.values[i] == leaf->attnums[column] &&
			index->rd_indcollation[i] == source->key.columns[column].collation)
			return column_with_operator(index, i, equality);
	return (IndexColumn){0};
}

static IndexColumn
find_window_column(Relation index, const Source *source, const Leaf *leaf)
{
	if (source->window.start == NO_COLUMN)
		return (IndexColumn){0};
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		if (index->rd_index->indkey.values[i] == leaf->attnums[source->window.start])
			return column_with_operator(index, i, OID_RANGE_OVERLAP_OP);
	return (IndexColumn){0};
}

static SourceIndex
describe_index(Relation index, const Source *source, const Leaf *leaf)
{
	SourceIndex description = {.oid = RelationGetRelid(index)};

	if (!index->rd_index->indisvalid || RelationGetIndexPredicate(index) != NIL ||
		(index->rd_rel->relam != GIST_AM_OID && index->rd_rel->relam != BTREE_AM_OID))
		return (SourceIndex){0};
	for (int i = 0; i < source->key.count; i++)
	{
		description.keys[i] = find_key_column(index, source, leaf, i);
		if (description.keys[i].position == InvalidAttrNumber)
			return (SourceIndex){0};
	}
	description.window = find_window_column(index, source, leaf);
	return description;
}

static int
index_merit(const SourceIndex *index)
{
	if (!OidIsValid(index->oid))
		return 0;
	if (index->window.position == InvalidAttrNumber)
		return 1;
	return index->keys[0].strategy == HASHED_TEXT_STRATEGY ? 3 : 2;
}

SourceIndex
choose_index(const Source *source, const Leaf *leaf, Relation table)
{
	List *indexes = RelationGetIndexList(table);
	SourceIndex best = {0};
	ListCell *cell;

	foreach (cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		SourceIndex candidate = describe_index(index, source, leaf);

		if (index_merit(&candidate) > index_merit(&best))
			best = candidate;
		index_close(index, AccessShareLock);
	}
	return best;
}

/* Keeps the keys in order of position, as a btree needs them. */
static void
add_scan_key(ScanKey keys, int *count, const IndexColumn *column, Datum value)
{
	int at = (*count)++;

	for (; at > 0 && keys[at - 1].sk_attno > column->position; at--)
		keys[at] = keys[at - 1];
	if (column->strategy == HASHED_TEXT_STRATEGY)
		value = UInt32GetDatum(hashed_text(value, column->collation));
	ScanKeyEntryInitialize(
		&keys[at], 0, column->position, column->strategy, InvalidOid, column->collation, column->procedure, value);
}

static int
make_scan_keys(const Source *source, const SourceIndex *index, const Selection *selection, ScanKey keys)
{
	int count = 0;

	for (int i = 0; i < selection->key_count; i++)
		add_scan_key(keys, &count, &index->keys[i], selection->key[i]);
	if (index->window.position != InvalidAttrNumber && !span_contains(selection->span, SPAN_ALWAYS))
		add_scan_key(keys, &count, &index->window, span_to_range(selection->span, source->window.type));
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

	sort_items(&server_env, positions, count);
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
	int room = 0;

	*found = NULL;
	index_rescan(scan, keys, key_count, NULL, 0);
	while ((tid = index_getnext_tid(scan, ForwardScanDirection)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		*found = env_reserve(&server_env, *found, count, &room, sizeof(SortItem));
		(*found)[count++] = (SortItem){position_of(tid), 0};
	}
	index_endscan(scan);
	return sort_unique(*found, count);
}

int
index_positions(const Source *source, const Leaf *leaf, Relation table, const Selection *selection, Snapshot snapshot,
				SortItem **found)
{
	ScanKeyData keys[MAX_KEY_COLUMNS + 1];
	int key_count = OidIsValid(leaf->index.oid) ? make_scan_keys(source, &leaf->index, selection, keys) : 0;
	Relation index;
	int count;

	if (key_count == 0)
		return -1;
	index = index_open(leaf->index.oid, AccessShareLock);
	count = is_too_new(index, snapshot) ? -1 : search_index(table, index, keys, key_count, snapshot, found);
	index_close(index, NoLock);
	return count;
}
