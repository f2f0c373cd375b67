/*
 * heap_scan.c
 *	  Reading a table's rows straight from its tables, below row security.
 *
 * We do not use the executor, since it returns one version of each row and applies row security.  The index gives
 * the positions of tuples, which are sorted so that each heap page is read once.  The index is only a hint: key
 * and window are checked again on each tuple.
 *
 * A page is read in two steps.  Under its content lock we only look at tuple headers.  Values are read afterwards,
 * with the page pinned so that it cannot be pruned, because detoasting and predicates may read other pages or
 * raise errors.
 *
 * A TOAST value of another transaction's uncommitted tuple is never fetched: if that transaction aborts, VACUUM
 * can remove the value at any moment.  Such a tuple is reported as "toasted_in_flight", and its reader must wait
 * for it.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "tables/read/fixed_settings.h"
#include "tables/read/heap_scan.h"
#include "util/range_datum.h"

typedef struct Scan
{
	const TableDesc *desc;
	const Selection *selection;
	const ReadView *view;
	VersionVisitor visit;
	void *state;

	const Leaf *leaf;
	Relation table;
	Snapshot snapshot; /* which tuples the heap returns */
	TupleTableSlot *slot;
	PredicateRun *predicate;
} Scan;

bool
version_can_read(const TableDesc *desc, const RowVersion *version, int column)
{
	return !version->uncommitted || version->nulls[column] || get_typlen(desc->types[column]) != -1 ||
		   !VARATT_IS_EXTERNAL(DatumGetPointer(version->values[column]));
}

static bool
is_toasted_in_flight(const TableDesc *desc, const RowVersion *version)
{
	for (int i = 0; i < desc->key.count; i++)
		if (!version_can_read(desc, version, i))
			return true;
	return desc->window.start != NO_COLUMN && !version_can_read(desc, version, desc->window.start);
}

static inline Span
read_window(const WindowColumns *window, const RowVersion *version)
{
	Span span = SPAN_ALWAYS;

	if (window->start == NO_COLUMN)
		return span;
	if (version->nulls[window->start])
		return SPAN_NEVER;
	if (window->end == NO_COLUMN)
		return span_from_range(version->values[window->start], window->type);

	span.start = instant_from_datum(version->values[window->start], window->type);
	if (window->open_start)
		span.start = instant_after(span.start, window->type);
	if (!version->nulls[window->end])
		span.end = instant_from_datum(version->values[window->end], window->type);
	if (window->closed_end)
		span.end = instant_after(span.end, window->type);
	return span;
}

/* Returns false if the row has no key or no window. */
static inline bool
version_from_slot(const TableDesc *desc, const Leaf *leaf, TupleTableSlot *slot, RowVersion *version)
{
	slot_getsomeattrs(slot, leaf->last_attnum);
	for (int i = 0; i < desc->column_count; i++)
	{
		version->values[i] = slot->tts_values[leaf->attnums[i] - 1];
		version->nulls[i] = slot->tts_isnull[leaf->attnums[i] - 1];
	}
	for (int i = 0; i < desc->key.count; i++)
		if (version->nulls[i])
			return false;
	version->toasted_in_flight = version->uncommitted && is_toasted_in_flight(desc, version);
	version->span = version->toasted_in_flight ? SPAN_ALWAYS : read_window(&desc->window, version);
	return !span_is_empty(version->span);
}

static bool
is_reversed(const WindowColumns *window, const RowVersion *version)
{
	return window->end != NO_COLUMN && !version->nulls[window->start] && !version->nulls[window->end] &&
		   instant_from_datum(version->values[window->start], window->type) >
			   instant_from_datum(version->values[window->end], window->type);
}

/* A date that no timestamp reaches is read as infinity, so a window that starts there would hold nothing. */
static bool
starts_too_late(const WindowColumns *window, const RowVersion *version)
{
	int64 start;

	if (window->start == NO_COLUMN || window->type != TIME_DATE || version->nulls[window->start])
		return false;
	start = window->end == NO_COLUMN ? stored_range(version->values[window->start]).lower
									 : DatumGetDateADT(version->values[window->start]);
	return start != DATEVAL_NOEND && start + window->open_start >= TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE;
}

static bool
has_bad_window(const WindowColumns *window, const RowVersion *version)
{
	return is_reversed(window, version) || starts_too_late(window, version);
}

static void
refuse_window(const TableDesc *desc, const RowVersion *version, Oid relid)
{
	if (starts_too_late(&desc->window, version))
		ereport(ERROR,
				errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("\"%s\" is out of range in a row of table \"%s\"",
					   desc->names[desc->window.start],
					   get_rel_name(desc->relid)),
				errhint("Give a window that starts before the year 294277."),
				errtable(table_open(relid, NoLock)));
	ereport(ERROR,
			errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("\"%s\" is after \"%s\" in a row of table \"%s\"",
				   desc->names[desc->window.start],
				   desc->names[desc->window.end],
				   get_rel_name(desc->relid)),
			errhint("Give a window that ends after it starts."),
			errtable(table_open(relid, NoLock)));
}

static bool
holds_for_row(const Predicate *predicate, TupleTableSlot *row, bool keeps_settings)
{
	PredicateRun *run = predicate_begin(predicate, keeps_settings);
	bool holds = predicate_holds(run, row);

	predicate_end(run);
	return holds;
}

static bool
row_passes_predicate(const Leaf *leaf, TupleTableSlot *row, const RowVersion *version)
{
	bool passes;

	if (leaf->predicate == NULL)
		return true;
	passes = holds_for_row(leaf->predicate, row, false);
	if (version->row_state == ROW_OWN_INSERT && leaf->predicate->needs.follows_settings &&
		holds_for_row(leaf->predicate, row, true) != passes)
		settings_refuse_row(leaf->relid);
	return passes;
}

bool
version_of_row(const TableDesc *desc, Oid relid, TupleTableSlot *row, RowVersion *version)
{
	const Leaf *leaf = desc_leaf(desc, relid);
	bool counts;

	if (leaf == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" is being detached from \"%s\"", get_rel_name(relid), get_rel_name(desc->relid)),
				errhint("Write to it once that is finished."));
	counts = version_from_slot(desc, leaf, row, version);
	if (version->row_state == ROW_OWN_INSERT && has_bad_window(&desc->window, version) &&
		row_passes_predicate(leaf, row, version))
		refuse_window(desc, version, relid);
	return counts && row_passes_predicate(leaf, row, version);
}

/* An error over another transaction's row could quote it, so such a row is taken to count if the predicate can fail. */
static inline bool
passes_predicate(const Scan *scan, RowVersion *version)
{
	if (scan->predicate == NULL || (version->uncommitted && !scan->leaf->predicate->is_leakproof))
		return true;
	version->toasted_in_flight |=
		version->uncommitted && predicate_reads_out_of_line(scan->leaf->predicate, scan->slot);
	return version->toasted_in_flight || predicate_holds(scan->predicate, scan->slot);
}

static inline bool
is_selected(const TableDesc *desc, const Selection *selection, const RowVersion *version)
{
	if (version->toasted_in_flight)
		return true;
	for (int i = 0; i < selection->key_count; i++)
		if (!key_column_equal(&desc->key.columns[i], version->values[i], selection->key[i]))
			return false;
	return span_overlaps(version->span, selection->span);
}

bool
version_is_selected(const TableDesc *desc, const Selection *selection, const ReadView *view, RowVersion *version)
{
	if (view_is_strict(view, version) && has_bad_window(&desc->window, version))
		refuse_window(desc, version, desc->relid);

	/* It is refused once the transaction that it hangs on has ended, so it is reported as one to wait for. */
	version->toasted_in_flight = view->strict && version->hangs_on != NO_XID && has_bad_window(&desc->window, version);
	if (version->toasted_in_flight)
		return true;
	version->span = read_window(&desc->window, version);
	return memchr(version->nulls, true, desc->key.count) == NULL && !span_is_empty(version->span) &&
		   is_selected(desc, selection, version);
}

/* Completes the version, and returns whether it is to be visited.  The tuple's page is pinned, but not locked. */
static inline bool
read_tuple(const Scan *scan, HeapTuple tuple, RowVersion *version)
{
	ExecStoreHeapTuple(tuple, scan->slot, false);
	if (version_from_slot(scan->desc, scan->leaf, scan->slot, version))
		return is_selected(scan->desc, scan->selection, version) && view_probe(scan->view, scan->desc, version) &&
			   passes_predicate(scan, version);
	if (view_is_strict(scan->view, version) && has_bad_window(&scan->desc->window, version) &&
		passes_predicate(scan, version))
		refuse_window(scan->desc, version, version->relid);
	return false;
}

/* The versions that one page holds, between its being locked and their being visited. */
typedef struct PageVersions
{
	HeapTupleData *tuples;
	RowVersion *versions;
	int count;
} PageVersions;

/* The page is pinned, but not locked. */
static void
visit_versions(const Scan *scan, const PageVersions *page)
{
	const RowVersion *selected[MaxHeapTuplesPerPage];
	int count = 0;

	for (int i = 0; i < page->count; i++)
	{
		if (!read_tuple(scan, &page->tuples[i], &page->versions[i]))
			continue;
		if (scan->selection->visit_page != NULL)
			selected[count++] = &page->versions[i];
		else
			scan->visit(scan->desc, &page->versions[i], scan->state);
	}
	if (count > 0)
		scan->selection->visit_page(scan->desc, selected, count, scan->state);
}

/*
 * An index entry points at the root of a HOT chain.  An MVCC snapshot sees at most one member; under SnapshotAny
 * we follow the chain to its end, since several members may be in flight.  The caller has the buffer locked.
 * Returns whether the chain seems dead to every transaction.
 */
static inline bool
classify_chain(const Scan *scan, Buffer buffer, const SortItem *position, PageVersions *page)
{
	ItemPointerData tid;
	bool first = true;
	bool is_dead = true;
	bool rest_is_dead;
	HeapTupleData tuple;

	ItemPointerSet(&tid, position_block(position), position_offset(position));
	while (heap_hot_search_buffer(&tid, scan->table, buffer, scan->snapshot, &tuple, &rest_is_dead, first))
	{
		if (page->count == MaxHeapTuplesPerPage)
			elog(ERROR,
				 "too many versions on page %u of \"%s\"",
				 position_block(position),
				 get_rel_name(scan->leaf->relid));
		if (view_classify_tuple(scan->view, &tuple, buffer, &page->versions[page->count]))
		{
			page->tuples[page->count++] = tuple;
			is_dead = false;
		}
		is_dead = is_dead && HeapTupleIsSurelyDead(&tuple, GlobalVisTestFor(scan->table));
		if (!scan->view->in_flight || !HeapTupleIsHotUpdated(&tuple))
			return is_dead;
		first = false;
	}
	return first ? rest_is_dead : is_dead;
}

/* Returns the first position that is on another page. */
static SortItem *
read_page(const Scan *scan, SortItem *position, const SortItem *end, PageVersions *page)
{
	BlockNumber block = position_block(position);
	Buffer buffer = ReadBuffer(scan->table, block);

	page->count = 0;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (; position < end && position_block(position) == block; position++)
		position->value = classify_chain(scan, buffer, position, page);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	visit_versions(scan, page);
	ReleaseBuffer(buffer);
	return position;
}

/* Sets the value of each position to whether it seems dead. */
static void
read_positions(const Scan *scan, SortItem *positions, int count)
{
	HeapTupleData tuples[MaxHeapTuplesPerPage];
	RowVersion versions[MaxHeapTuplesPerPage];
	PageVersions page = {tuples, versions, 0};

	tuples_read += count;
	for (SortItem *position = positions; position < positions + count;)
	{
		CHECK_FOR_INTERRUPTS();
		position = read_page(scan, position, positions + count, &page);
	}
	index_kill_dead(scan->desc, scan->leaf, scan->table, scan->selection, positions, count);
}

/* Takes the tuples of the scan's current page, which must stay pinned.  Returns the first of the next page, or NULL. */
static HeapTuple
gather_page(TableScanDesc heap, HeapTuple tuple, PageVersions *page)
{
	Buffer buffer = ((HeapScanDesc) heap)->rs_cbuf;

	page->count = 0;
	do
	{
		page->tuples[page->count++] = *tuple;
		tuple = heap_getnext(heap, ForwardScanDirection);
	} while (tuple != NULL && ((HeapScanDesc) heap)->rs_cbuf == buffer && page->count < MaxHeapTuplesPerPage);
	return tuple;
}

/* Keeps those that count. */
static void
classify_gathered(const Scan *scan, Buffer buffer, PageVersions *page)
{
	int count = page->count;

	page->count = 0;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (int i = 0; i < count; i++)
		if (view_classify_tuple(scan->view, &page->tuples[i], buffer, &page->versions[page->count]))
			page->tuples[page->count++] = page->tuples[i];
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
}

/* For when no index serves.  The heap scan lets go of a page before we know that it has ended, so we pin it too. */
static void
read_whole_table(const Scan *scan)
{
	HeapTupleData tuples[MaxHeapTuplesPerPage];
	RowVersion versions[MaxHeapTuplesPerPage];
	PageVersions page = {tuples, versions, 0};
	TableScanDesc heap = table_beginscan_strat(scan->table, scan->snapshot, 0, NULL, true, false);
	HeapTuple tuple = heap_getnext(heap, ForwardScanDirection);

	while (tuple != NULL)
	{
		Buffer buffer = ((HeapScanDesc) heap)->rs_cbuf;

		CHECK_FOR_INTERRUPTS();
		IncrBufferRefCount(buffer);
		tuple = gather_page(heap, tuple, &page);
		tuples_read += page.count;
		classify_gathered(scan, buffer, &page);
		visit_versions(scan, &page);
		ReleaseBuffer(buffer);
	}
	table_endscan(heap);
}

/* Warns at most once in each statement, and not of an empty table, as one is while a dump is restored. */
static void
warn_of_missing_index(const Scan *scan)
{
	static TimestampTz warned_at;

	if (warned_at == GetCurrentStatementStartTimestamp() || RelationGetNumberOfBlocks(scan->table) == 0)
		return;
	warned_at = GetCurrentStatementStartTimestamp();
	ereport(WARNING,
			errmsg("table \"%s\" has lost the index that resched uses", RelationGetRelationName(scan->table)),
			errdetail("Answers are still right, but they are slow."),
			errhint("Call resched.setup(), or resched.add_constraint() for a table of your own, to make it again."));
}

static void
scan_open_leaf(Scan *scan)
{
	SortItem *positions;
	int count;

	count = index_positions(scan->desc, scan->leaf, scan->table, scan->selection, scan->snapshot, &positions);
	if (!scan->leaf->is_indexed && !scan->leaf->has_busy_index)
		warn_of_missing_index(scan);
	if (count > 0 && scan->selection->expect != NULL)
		scan->selection->expect(count, scan->state);
	if (count != 0)
	{
		scan->slot = MakeSingleTupleTableSlot(RelationGetDescr(scan->table), &TTSOpsHeapTuple);
		scan->predicate =
			scan->leaf->predicate == NULL ? NULL : predicate_begin(scan->leaf->predicate, scan->view->keeps_settings);
		if (count > 0)
			read_positions(scan, positions, count);
		else
			read_whole_table(scan);
		if (scan->predicate != NULL)
			predicate_end(scan->predicate);
		ExecDropSingleTupleTableSlot(scan->slot);
	}
}

/*
 * A partition is locked only while it is read, so that a transaction's locks do not grow with their number.  It
 * may have been dropped since it was described, and then has no rows.
 */
static void
scan_leaf(Scan *scan, const Leaf *leaf)
{
	LOCKMODE lock = leaf_is_partition(scan->desc, leaf) ? AccessShareLock : NoLock;
	Leaf retried;

	scan->table = lock == NoLock ? table_open(leaf->relid, lock) : try_table_open(leaf->relid, lock);
	if (scan->table == NULL)
		return;
	if (leaf->has_busy_index)
	{
		retried = *leaf;
		choose_indexes(scan->desc, &retried, scan->table);
		leaf = &retried;
	}
	scan->leaf = leaf;
	scan_open_leaf(scan);
	scan->leaf = NULL;
	table_close(scan->table, lock);
}

void
scan_table(const TableDesc *desc, const Selection *selection, const ReadView *view, VersionVisitor visit, void *state)
{
	Scan scan = {.desc = desc,
				 .selection = selection,
				 .view = view,
				 .visit = visit,
				 .state = state,
				 .snapshot = view->in_flight ? SnapshotAny : view->snapshot};

	if (desc->scan != NULL)
		desc->scan(desc, selection, view, visit, state);
	foreach_ptr (const Leaf, leaf, desc->leaves)
		if (leaf->key_bounds == NIL || leaf_may_hold(leaf, selection->key, selection->key_count))
			scan_leaf(&scan, leaf);
}
