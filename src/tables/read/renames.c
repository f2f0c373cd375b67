/*
 * renames.c
 *	  The other names that this transaction has given to a key.
 *
 * A key is renamed when its row in the rule's parent table is updated to
 * another key.  That is read from the row's chain of versions, so it does not
 * matter how the update came about, or which triggers have fired so far.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "tables/read/key_timeline.h"

/* A place on one row's chain of versions. */
typedef struct Walk
{
	const TableDesc *parent;
	Relation table;
	TupleTableSlot *slot;
	RowVersion version;
} Walk;

static Walk
walk_begin(const TableDesc *parent, const RowVersion *version)
{
	Walk walk = {parent, table_open(version->relid, NoLock), NULL, *version};

	walk.slot = table_slot_create(walk.table, NULL);
	if (!table_tuple_fetch_row_version(walk.table, &walk.version.tid, SnapshotAny, walk.slot) ||
		!version_of_row(parent, version->relid, walk.slot, &walk.version))
		elog(ERROR, "could not fetch a row version of relation %u", version->relid);
	return walk;
}

static void
walk_end(Walk *walk)
{
	ExecDropSingleTupleTableSlot(walk->slot);
	table_close(walk->table, NoLock);
}

static HeapTupleHeader
header_of(const Walk *walk)
{
	return ExecFetchSlotHeapTuple(walk->slot, false, NULL)->t_data;
}

/* Fills in the version's successor, and returns whether this transaction has removed it. */
static bool
is_removed(Walk *walk)
{
	ReadView view = view_of_own_changes(InvalidCommandId);
	Buffer buffer = ((BufferHeapTupleTableSlot *) walk->slot)->buffer;
	bool removed;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	removed = view_classify_tuple(&view, ExecFetchSlotHeapTuple(walk->slot, false, NULL), buffer, &walk->version);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return removed;
}

/* From a removed version.  Returns false if it has no successor: the row was deleted, or moved to another partition. */
static bool
walk_next(Walk *walk)
{
	ItemPointerData next = walk->version.successor;

	return !version_left_partition(&walk->version) && !ItemPointerEquals(&next, &walk->version.tid) &&
		   table_tuple_fetch_row_version(walk->table, &next, SnapshotAny, walk->slot) &&
		   version_of_row(walk->parent, RelationGetRelid(walk->table), walk->slot, &walk->version);
}

static bool
has_key(const Walk *walk, const Datum *key)
{
	return key_equal(&walk->parent->key, walk->version.values, key);
}

static void
visit_removed(const Rule *rule, const Datum *key, VersionVisitor visit, void *state)
{
	Selection selection = {.key = key, .key_count = rule_key(rule)->count, .span = SPAN_ALWAYS};
	ReadView view = view_of_own_changes(InvalidCommandId);

	if (rule->parent != NULL)
		scan_table(rule->parent, &selection, &view, visit, state);
}

typedef struct Renames
{
	const Datum *key;
	List *list;
} Renames;

/* A successor that has the old key is left to the scan, which comes to it if it was removed too. */
static void
note_rename(const TableDesc *parent, const RowVersion *removed, void *state)
{
	Renames *renames = state;
	Walk walk = walk_begin(parent, removed);
	Rename rename = {HeapTupleHeaderGetCmax(header_of(&walk)), *removed};

	/* The key is unique, so it has the columns by which the table is partitioned. */
	if (version_left_partition(removed) || (is_removed(&walk) && walk_next(&walk) && !has_key(&walk, renames->key)))
		renames->list = lappend(renames->list, memcpy(palloc(sizeof(Rename)), &rename, sizeof(Rename)));
	walk_end(&walk);
}

List *
key_renames(const Rule *rule, const Datum *key)
{
	Renames renames = {key, NIL};

	visit_removed(rule, key, note_rename, &renames);
	return renames.list;
}

bool
key_was_renamed(const Rule *rule, const Datum *key)
{
	return key_renames(rule, key) != NIL;
}

static void
note_found(const TableDesc *desc, const RowVersion *version, void *found)
{
	*(bool *) found |= version->row_state != ROW_OWN_DELETE;
}

bool
key_exists(const Rule *rule, const ReadView *view, const Datum *key)
{
	Selection selection = {.key = key, .key_count = rule->parent->key.count, .span = SPAN_ALWAYS};
	bool found = false;

	scan_table(rule->parent, &selection, view, note_found, &found);
	return found;
}

/* The rows that one command took out of their partitions, and those that it may have put into others. */
typedef struct Moves
{
	int departures;
	int arrivals;
	RowVersion arrival;
} Moves;

static void
count_move(const TableDesc *parent, const RowVersion *version, void *state)
{
	Moves *moves = state;
	Walk walk;

	if (version->row_state == ROW_OWN_DELETE)
	{
		moves->departures += version_left_partition(version);
		return;
	}
	walk = walk_begin(parent, version);
	if ((header_of(&walk)->t_infomask & HEAP_UPDATED) == 0)
	{
		moves->arrivals++;
		moves->arrival = *version;
	}
	walk_end(&walk);
}

/*
 * A move to another partition is a deletion and an insertion with no link between them, so a row can be followed there
 * only if its command made no other, not even of a row whose key is NULL.  A trigger may still have dropped it, beside
 * an insertion.  That is harmless if the limit is the same, as when any parent row is replaced.
 */
static bool
walk_across(Walk *walk)
{
	const TableDesc *parent = walk->parent;
	TableDesc keyless = *parent;
	ReadView view = view_of_own_changes(HeapTupleHeaderGetCmax(header_of(walk)));
	Moves moves = {0};
	Walk left = *walk;
	bool keeps_limit;

	keyless.key.count = 0;
	scan_table(&keyless, &(Selection){.span = SPAN_ALWAYS}, &view, count_move, &moves);
	if (moves.departures != 1 || moves.arrivals != 1 || memchr(moves.arrival.nulls, true, parent->key.count) != NULL)
		return false;
	*walk = walk_begin(parent, &moves.arrival);
	keeps_limit = versions_agree_in(parent, &left.version, &walk->version, parent->amount);
	walk_end(&left);
	return keeps_limit;
}

static bool
ends_under(Walk *walk, const Datum *key)
{
	while (is_removed(walk))
		if (!(version_left_partition(&walk->version) ? walk_across(walk) : walk_next(walk)))
			return false;
	return has_key(walk, key);
}

bool
rename_ends_under(const Rule *rule, const Rename *rename, const Datum *key)
{
	Walk walk = walk_begin(rule->parent, &rename->removed);
	bool has_it = ends_under(&walk, key);

	walk_end(&walk);
	return has_it;
}

typedef struct Search
{
	const Datum *to;
	CommandId got_before;
	CommandId had_at;
	bool found;
} Search;

static void
find_last_name(const TableDesc *parent, const RowVersion *removed, void *state)
{
	Search *search = state;
	Walk walk = walk_begin(parent, removed);
	HeapTupleHeader header = header_of(&walk);

	if (!search->found && HeapTupleHeaderGetCmax(header) >= search->had_at &&
		(!TransactionIdIsCurrentTransactionId(removed->xmin) || inserting_command(header) < search->got_before))
		search->found = ends_under(&walk, search->to);
	walk_end(&walk);
}

bool
key_is_now_named(const Rule *rule, const Datum *from, const Datum *to, CommandId got_before, CommandId had_at)
{
	Search search = {to, got_before, had_at, false};

	visit_removed(rule, from, find_last_name, &search);
	return search.found;
}
