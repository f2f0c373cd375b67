/*
 * visibility.c
 *	  Choosing snapshots, and classing the versions of rows under them.
 *
 * A dirty snapshot would not do for what is in flight: it can miss both
 * versions of a row that is updated during the scan.  We read every version
 * instead, and hold each against an ordinary snapshot taken just before.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "lib/qunique.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "algo/value/sort.h"
#include "tables/read/visibility.h"

ReadView
view_of_statement(void)
{
	if (!ActiveSnapshotSet())
		elog(ERROR, "no active snapshot");
	return (ReadView){.clock = GetCurrentTimestamp(), .snapshot = GetActiveSnapshot()};
}

/* The clock comes first: whoever confirmed a hold that it calls lapsed has already published. */
ReadView
view_begin_in_flight(void)
{
	ReadView view = {.clock = GetCurrentTimestamp(), .in_flight = true};

	view.snapshot = RegisterSnapshot(GetLatestSnapshot());
	return view;
}

ReadView
view_begin_beside(const ReadView *other)
{
	return (ReadView){.clock = other->clock, .snapshot = RegisterSnapshot(other->snapshot), .in_flight = true};
}

ReadView
view_begin_committed(void)
{
	ReadView view = view_begin_in_flight();

	view.in_flight = false;
	return view;
}

ReadView
view_of_own_changes(CommandId command)
{
	return (ReadView){.clock = GetCurrentTimestamp(), .in_flight = true, .own_changes = true, .command = command};
}

/* HeapTupleHeaderGetCmin would not take a row from COPY FREEZE for ours. */
CommandId
inserting_command(HeapTupleHeader header)
{
	return (header->t_infomask & HEAP_COMBOCID) ? HeapTupleHeaderGetCmin(header)
												: HeapTupleHeaderGetRawCommandId(header);
}

void
view_end(ReadView *view)
{
	UnregisterSnapshot(view->snapshot);
	view->snapshot = InvalidSnapshot;
}

static bool
has_not_aborted(TransactionId xid)
{
	return TransactionIdIsInProgress(xid) || TransactionIdDidCommit(xid);
}

static bool
set_state(RowVersion *version, RowState row_state, Xid xid)
{
	version->row_state = row_state;
	version->xid = xid;
	return true;
}

static inline void
read_header(HeapTupleHeader header, RowVersion *version)
{
	/* The raw xmin, because COPY FREEZE makes our own rows look old. */
	version->xmin = HeapTupleHeaderGetRawXmin(header);
	version->xmax = (header->t_infomask & HEAP_XMAX_INVALID) || HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask)
						? InvalidTransactionId
						: HeapTupleHeaderGetUpdateXid(header);
	version->successor = header->t_ctid;
	version->command = (header->t_infomask & HEAP_COMBOCID) ? InvalidCommandId : HeapTupleHeaderGetRawCommandId(header);
}

static inline bool
is_deleted_by_us(const RowVersion *version)
{
	return TransactionIdIsValid(version->xmax) && TransactionIdIsCurrentTransactionId(version->xmax);
}

bool
is_deleted_by_this_transaction(HeapTupleHeader header)
{
	RowVersion version;

	read_header(header, &version);
	return is_deleted_by_us(&version);
}

static bool
classify_own_change(CommandId command, HeapTupleHeader header, RowVersion *version)
{
	if (is_deleted_by_us(version) && (command == InvalidCommandId || HeapTupleHeaderGetCmax(header) == command))
		return set_state(version, ROW_OWN_DELETE, NO_XID);
	return TransactionIdIsCurrentTransactionId(version->xmin) && inserting_command(header) == command &&
		   set_state(version, ROW_OWN_INSERT, NO_XID);
}

static bool
classify_in_flight(const ReadView *view, HeapTuple tuple, Buffer buffer, RowVersion *version)
{
	HeapTupleHeader header = tuple->t_data;

	if (TransactionIdIsCurrentTransactionId(version->xmin))
		return !is_deleted_by_us(version) && set_state(version, ROW_OWN_INSERT, NO_XID);
	if (is_deleted_by_us(version))
		return set_state(version, ROW_OWN_DELETE, NO_XID);
	if (HeapTupleSatisfiesVisibility(tuple, view->snapshot, buffer))
	{
		if (TransactionIdIsValid(version->xmax) && has_not_aborted(version->xmax))
			return set_state(version, ROW_IN_FLIGHT, version->xmax);
		return set_state(version, ROW_COMMITTED, NO_XID);
	}

	/* Its inserter may have deleted it again, but can still roll back to a savepoint. */
	version->uncommitted = true;
	return !HeapTupleHeaderXminInvalid(header) && !HeapTupleHeaderXminFrozen(header) &&
		   TransactionIdIsNormal(version->xmin) && XidInMVCCSnapshot(version->xmin, view->snapshot) &&
		   has_not_aborted(version->xmin) && set_state(version, ROW_IN_FLIGHT, version->xmin);
}

bool
view_classify_tuple(const ReadView *view, HeapTuple tuple, Buffer buffer, RowVersion *version)
{
	version->relid = tuple->t_tableOid;
	version->tid = tuple->t_self;
	version->uncommitted = false;
	if (version->relid == view->ignored_relid &&
		ItemPointerEquals(&version->tid, unconstify(ItemPointerData *, &view->ignored_tid)))
		return false;
	if (!view->in_flight)
		return set_state(version,
						 view->new_tables != NIL && list_member_oid(view->new_tables, version->relid) ? ROW_OWN_INSERT
																									  : ROW_COMMITTED,
						 NO_XID);
	read_header(tuple->t_data, version);
	if (view->own_changes)
		return classify_own_change(view->command, tuple->t_data, version);
	return classify_in_flight(view, tuple, buffer, version);
}

/*
 * Whoever made a change that we take as not made will look again before
 * committing, and will then see ours.
 */
bool
view_probe(const ReadView *view, const TableDesc *desc, RowVersion *version)
{
	const Probes *probes = view->probes;

	if (view->as_committed && version->row_state == ROW_IN_FLIGHT)
		return !version->uncommitted && set_state(version, ROW_COMMITTED, NO_XID);
	if (view->as_before)
		return version->row_state != ROW_OWN_INSERT && set_state(version, ROW_COMMITTED, NO_XID);
	if (probes == NULL || version->row_state != ROW_IN_FLIGHT)
		return true;
	if (version->uncommitted)
		return !probes->is_marked(probes, version, false) &&
			   !(desc->supplies ? probes->is_command_marked(probes, version, desc->may_tighten)
								: probes->is_unclaimed(version->xid));
	if (probes->is_marked(probes, version, true) || (desc->supplies && probes->is_unclaimed(version->xid)))
		set_state(version, ROW_COMMITTED, NO_XID);
	return true;
}

static int
compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int64 *) a, *(const int64 *) b);
}

void
view_ignore_ids(ReadView *view, int64 *ids, int count)
{
	qsort(ids, count, sizeof(int64), compare_ids);
	view->ignored_ids = ids;
	view->ignored_count = (int) qunique(ids, count, sizeof(int64), compare_ids);
}

bool
view_ignores_id(const ReadView *view, int64 id)
{
	return view->ignored_count > 0 &&
		   bsearch(&id, view->ignored_ids, view->ignored_count, sizeof(int64), compare_ids) != NULL;
}
