/*
 * visibility.c
 *	  Choosing snapshots, and classing the versions of rows under them.
 *
 * The guard must count rows that no snapshot shows: those of transactions that are still in progress.  A dirty
 * snapshot would not do, since it can miss both versions of a row that is updated during the scan.  We read every
 * tuple instead, and compare each with an ordinary MVCC snapshot that was taken just before.
 *
 * Whatever that snapshot regards as in progress stays "in flight" for the whole scan, even if it commits
 * meanwhile.  So both versions of an updated row are classified alike, and a scan never sees half of a commit.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/hsearch.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "algo/value/sort.h"
#include "tables/read/visibility.h"

uint64 tuples_read;

ReadView
view_of_statement(void)
{
	if (!ActiveSnapshotSet())
		elog(ERROR, "no active snapshot");
	return (ReadView){.clock = GetCurrentTimestamp(), .snapshot = GetActiveSnapshot()};
}

/*
 * The clock is read before the snapshot is taken.  If we take a hold as lapsed, whoever confirmed it in time has
 * by then written the confirmed version, and we will see that.
 */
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

/* A dirty snapshot is told who is adding or removing each tuple that it shows. */
Xid
table_writer(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	Xid xid = NO_XID;

	if (RELKIND_HAS_STORAGE(table->rd_rel->relkind))
	{
		SnapshotData dirty = {.snapshot_type = SNAPSHOT_DIRTY};
		TableScanDesc scan = table_beginscan(table, &dirty, 0, NULL);
		TupleTableSlot *row = table_slot_create(table, NULL);

		while (xid == NO_XID && table_scan_getnextslot(scan, ForwardScanDirection, row))
		{
			CHECK_FOR_INTERRUPTS();
			xid = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
		}
		ExecDropSingleTupleTableSlot(row);
		table_endscan(scan);
	}
	table_close(table, NoLock);
	return xid;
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

/*
 * Ask the proc array first: a transaction is marked in pg_xact before it leaves that array, so in the other order
 * one that commits between the two calls would look aborted.
 */
static bool
has_not_aborted(TransactionId xid)
{
	return TransactionIdIsInProgress(xid) || TransactionIdDidCommit(xid);
}

/* Returns true, for "the tuple counts". */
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

/* For a tuple that was there before the command, unless this transaction had removed it by then. */
static bool
classify_since(CommandId command, HeapTupleHeader header, RowVersion *version)
{
	if (!is_deleted_by_us(version))
		return set_state(version, ROW_COMMITTED, NO_XID);
	return HeapTupleHeaderGetCmax(header) >= command && set_state(version, ROW_OWN_DELETE, NO_XID);
}

static bool
has_earlier_change(CommandId command, HeapTupleHeader header, const RowVersion *version)
{
	return TransactionIdIsCurrentTransactionId(version->xmin) ? inserting_command(header) < command
															  : is_deleted_by_us(version);
}

/*
 * Decides what a tuple counts as, for a view that includes transactions in progress.  Returns false if it is dead.
 *
 *	inserted by			deleted by				counts as
 *	us					nobody					ROW_OWN_INSERT
 *	us					us						dead
 *	another				us						ROW_OWN_DELETE
 *	a visible xid		nobody, or an abort		ROW_COMMITTED
 *	a visible xid		an xid in flight		ROW_IN_FLIGHT, until xmax ends
 *	a visible xid		a visible xid			dead
 *	an xid in flight	anybody					ROW_IN_FLIGHT, until xmin ends
 *	an abort			anybody					dead
 *
 * "Us" includes our subtransactions that have not aborted, and takes no account of command ids, so a statement
 * sees all of its own rows.  A row lock is not a deletion.
 */
static bool
classify_in_flight(const ReadView *view, HeapTuple tuple, Buffer buffer, RowVersion *version)
{
	HeapTupleHeader header = tuple->t_data;

	if (TransactionIdIsCurrentTransactionId(version->xmin))
	{
		version->uncommitted = view->as_another;
		return view->as_another ? set_state(version, ROW_IN_FLIGHT, version->xmin)
								: !is_deleted_by_us(version) && set_state(version, ROW_OWN_INSERT, NO_XID);
	}
	if (is_deleted_by_us(version))
		return view->as_another ? set_state(version, ROW_IN_FLIGHT, version->xmax)
								: set_state(version, ROW_OWN_DELETE, NO_XID);
	if (HeapTupleSatisfiesVisibility(tuple, view->snapshot, buffer))
	{
		if (TransactionIdIsValid(version->xmax) && has_not_aborted(version->xmax))
			return set_state(version, ROW_IN_FLIGHT, version->xmax);
		return set_state(version, ROW_COMMITTED, NO_XID);
	}

	/*
	 * The snapshot does not show it, so it is dead or its inserter is in flight.  In that case it counts even if the
	 * inserter has deleted it again, since a rollback to a savepoint could bring it back.
	 */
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
	version->hangs_on = NO_XID;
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
	if (view->since != FirstCommandId && has_earlier_change(view->since, tuple->t_data, version))
		return classify_since(view->since, tuple->t_data, version);
	return classify_in_flight(view, tuple, buffer, version);
}

/* The check of a row that changes partition is not told of the old version, so only its command's mark shows that. */
static bool
is_removal_waiting(const Probes *probes, const TableDesc *desc, const RowVersion *version)
{
	return probes->is_marked(probes, version, true) ||
		   (!desc->supplies && version_left_partition(version) && probes->is_command_marked(probes, version, false));
}

/*
 * A check that cannot decide may take another transaction's change as not made, if that transaction is certain to
 * look again before it commits: it will then see our row, and give way.  That is certain if it has marked the
 * change as waiting, or has begun no check at all.
 *
 * An insert that is not made is dropped, and a deletion that is not made leaves the row ROW_COMMITTED.  Having no
 * claim tells only of the changes that a check will follow, which are new load and removed supply.
 *
 * A command's mark promises no such look, since the command's earlier rows have been checked.  It may hide new supply
 * from a check that wants room, but not from a strict one, which looks for amounts that would take room away.
 */
bool
view_probe(const ReadView *view, const TableDesc *desc, RowVersion *version)
{
	const Probes *probes = view->probes;

	if (view->as_committed && version->row_state == ROW_IN_FLIGHT)
		return !version->uncommitted && set_state(version, ROW_COMMITTED, NO_XID);
	if (view->as_after && version->row_state == ROW_OWN_DELETE)
		return false;
	if (view->as_before)
		return version->row_state != ROW_OWN_INSERT && set_state(version, ROW_COMMITTED, NO_XID);
	if (probes == NULL || version->row_state != ROW_IN_FLIGHT)
		return true;
	if (version->uncommitted)
		return !probes->is_marked(probes, version, false) &&
			   !(desc->supplies && !view->strict ? probes->is_command_marked(probes, version, desc->may_tighten)
												 : probes->is_unclaimed(version->xid));
	if (is_removal_waiting(probes, desc, version) || (desc->supplies && probes->is_unclaimed(version->xid)))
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

typedef struct TupleId
{
	Oid relid;
	BlockNumber block;
	uint32 offset; /* wide, so that there is no padding to hash */
} TupleId;

static TupleId
tuple_id(Oid relid, const ItemPointerData *tid)
{
	return (TupleId){relid, ItemPointerGetBlockNumberNoCheck(tid), ItemPointerGetOffsetNumberNoCheck(tid)};
}

void
view_ignore_tuple(ReadView *view, Oid relid, const ItemPointerData *tid)
{
	HASHCTL control = {.keysize = sizeof(TupleId), .entrysize = sizeof(TupleId), .hcxt = CurrentMemoryContext};

	if (view->ignored_tuples == NULL)
		view->ignored_tuples = hash_create("resched ignored", 8, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	(void) hash_search(view->ignored_tuples, (TupleId[]){tuple_id(relid, tid)}, HASH_ENTER, NULL);
}

bool
view_ignores_tuple(const ReadView *view, const RowVersion *version)
{
	return view->ignored_tuples != NULL &&
		   hash_search(view->ignored_tuples, (TupleId[]){tuple_id(version->relid, &version->tid)}, HASH_FIND, NULL);
}
