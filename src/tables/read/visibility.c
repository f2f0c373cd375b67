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

#include "tables/read/visibility.h"

Reading
reading_of_statement(void)
{
	if (!ActiveSnapshotSet())
		elog(ERROR, "no active snapshot");
	return (Reading){.clock = GetCurrentTimestamp(), .snapshot = GetActiveSnapshot()};
}

/* The clock comes first: whoever confirmed a hold that it calls lapsed has already published. */
Reading
reading_begin_in_flight(void)
{
	Reading reading = {.clock = GetCurrentTimestamp(), .in_flight = true};

	reading.snapshot = RegisterSnapshot(GetLatestSnapshot());
	return reading;
}

Reading
reading_begin_beside(const Reading *other)
{
	return (Reading){.clock = other->clock, .snapshot = RegisterSnapshot(other->snapshot), .in_flight = true};
}

Reading
reading_begin_committed(void)
{
	Reading reading = reading_begin_in_flight();

	reading.in_flight = false;
	return reading;
}

Reading
reading_of_own_changes(CommandId command)
{
	return (Reading){.clock = GetCurrentTimestamp(), .in_flight = true, .own_changes = true, .command = command};
}

/* HeapTupleHeaderGetCmin would not take a row from COPY FREEZE for ours. */
CommandId
inserting_command(HeapTupleHeader header)
{
	return (header->t_infomask & HEAP_COMBOCID) ? HeapTupleHeaderGetCmin(header)
												: HeapTupleHeaderGetRawCommandId(header);
}

void
reading_end(Reading *reading)
{
	UnregisterSnapshot(reading->snapshot);
	reading->snapshot = InvalidSnapshot;
}

static bool
has_not_aborted(TransactionId xid)
{
	return TransactionIdIsInProgress(xid) || TransactionIdDidCommit(xid);
}

static bool
stand(Version *version, Standing standing, Writer writer)
{
	version->standing = standing;
	version->writer = writer;
	return true;
}

static inline void
read_header(HeapTupleHeader header, Version *version)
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
is_deleted_by_us(const Version *version)
{
	return TransactionIdIsValid(version->xmax) && TransactionIdIsCurrentTransactionId(version->xmax);
}

bool
is_deleted_by_this_transaction(HeapTupleHeader header)
{
	Version version;

	read_header(header, &version);
	return is_deleted_by_us(&version);
}

static bool
class_own_change(CommandId command, HeapTupleHeader header, Version *version)
{
	if (is_deleted_by_us(version) && (command == InvalidCommandId || HeapTupleHeaderGetCmax(header) == command))
		return stand(version, STANDING_REMOVED, NO_WRITER);
	return TransactionIdIsCurrentTransactionId(version->xmin) && inserting_command(header) == command &&
		   stand(version, STANDING_ADDED, NO_WRITER);
}

static bool
class_in_flight(const Reading *reading, HeapTuple tuple, Buffer buffer, Version *version)
{
	HeapTupleHeader header = tuple->t_data;

	if (TransactionIdIsCurrentTransactionId(version->xmin))
		return !is_deleted_by_us(version) && stand(version, STANDING_ADDED, NO_WRITER);
	if (is_deleted_by_us(version))
		return stand(version, STANDING_REMOVED, NO_WRITER);
	if (HeapTupleSatisfiesVisibility(tuple, reading->snapshot, buffer))
	{
		if (TransactionIdIsValid(version->xmax) && has_not_aborted(version->xmax))
			return stand(version, STANDING_MAYBE, version->xmax);
		return stand(version, STANDING_SURE, NO_WRITER);
	}

	/* Its inserter may have deleted it again, but can still roll back to a savepoint. */
	version->fragile = true;
	return !HeapTupleHeaderXminInvalid(header) && !HeapTupleHeaderXminFrozen(header) &&
		   TransactionIdIsNormal(version->xmin) && XidInMVCCSnapshot(version->xmin, reading->snapshot) &&
		   has_not_aborted(version->xmin) && stand(version, STANDING_MAYBE, version->xmin);
}

bool
reading_class_tuple(const Reading *reading, HeapTuple tuple, Buffer buffer, Version *version)
{
	version->relid = tuple->t_tableOid;
	version->tid = tuple->t_self;
	version->fragile = false;
	if (version->relid == reading->ignored_relid &&
		ItemPointerEquals(&version->tid, unconstify(ItemPointerData *, &reading->ignored_tid)))
		return false;
	if (!reading->in_flight)
		return stand(version,
					 reading->new_tables != NIL && list_member_oid(reading->new_tables, version->relid) ? STANDING_ADDED
																										: STANDING_SURE,
					 NO_WRITER);
	read_header(tuple->t_data, version);
	if (reading->own_changes)
		return class_own_change(reading->command, tuple->t_data, version);
	return class_in_flight(reading, tuple, buffer, version);
}

/*
 * Whoever made a change that we take as not made will look again before
 * committing, and will then see ours.
 */
bool
reading_probe(const Reading *reading, const Source *source, Version *version)
{
	const Probes *probes = reading->probes;

	if (reading->as_committed && version->standing == STANDING_MAYBE)
		return !version->fragile && stand(version, STANDING_SURE, NO_WRITER);
	if (reading->as_before)
		return version->standing != STANDING_ADDED && stand(version, STANDING_SURE, NO_WRITER);
	if (probes == NULL || version->standing != STANDING_MAYBE)
		return true;
	if (version->fragile)
		return !probes->is_marked(probes, version, false) &&
			   !(source->supplies ? probes->is_command_marked(probes, version, source->may_tighten)
								  : probes->is_unclaimed(version->writer));
	if (probes->is_marked(probes, version, true) || (source->supplies && probes->is_unclaimed(version->writer)))
		stand(version, STANDING_SURE, NO_WRITER);
	return true;
}

static int
compare_ids(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

void
reading_ignore_ids(Reading *reading, int64 *ids, int count)
{
	qsort(ids, count, sizeof(int64), compare_ids);
	reading->ignored_ids = ids;
	reading->ignored_count = (int) qunique(ids, count, sizeof(int64), compare_ids);
}

bool
reading_ignores_id(const Reading *reading, int64 id)
{
	return reading->ignored_count > 0 &&
		   bsearch(&id, reading->ignored_ids, reading->ignored_count, sizeof(int64), compare_ids) != NULL;
}
