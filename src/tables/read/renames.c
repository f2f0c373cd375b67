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
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "tables/read/key_timeline.h"

typedef struct Renames
{
	const Datum *key;
	const Datum *wanted; /* a name at which to stop, or NULL */
	CommandId until;	 /* the last command whose renames count; InvalidCommandId is the greatest */
	ReadView view;
	List *names;
	bool left_partition; /* which ends the chain of versions, so the new name is not known */
} Renames;

/* Fills in the successor of the version in the slot, and returns whether this transaction has removed it. */
static bool
is_removed(const Renames *renames, TupleTableSlot *slot, RowVersion *version)
{
	Buffer buffer = ((BufferHeapTupleTableSlot *) slot)->buffer;
	bool removed;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	removed = view_classify_tuple(&renames->view, ExecFetchSlotHeapTuple(slot, false, NULL), buffer, version);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return removed;
}

/* Returns false if there is none: the row was deleted, or moved to another partition. */
static bool
fetch_successor(Renames *renames, Relation table, RowVersion *version, TupleTableSlot *slot)
{
	if (ItemPointerIndicatesMovedPartitions(&version->successor))
	{
		renames->left_partition = true;
		return false;
	}
	return !ItemPointerEquals(&version->successor, &version->tid) &&
		   table_tuple_fetch_row_version(table, &version->successor, SnapshotAny, slot);
}

static bool
was_removed_in_time(const Renames *renames, Relation table, const RowVersion *removed, TupleTableSlot *slot)
{
	ItemPointerData tid = removed->tid;

	return renames->until == InvalidCommandId ||
		   (table_tuple_fetch_row_version(table, &tid, SnapshotAny, slot) &&
			HeapTupleHeaderGetCmax(ExecFetchSlotHeapTuple(slot, false, NULL)->t_data) <= renames->until);
}

/* It stops at a version that has the old key, since the scan comes to that one by itself. */
static void
follow_versions(const TableDesc *parent, const RowVersion *removed, void *state)
{
	Renames *renames = state;
	Relation table = table_open(removed->relid, NoLock);
	TupleTableSlot *slot = table_slot_create(table, NULL);
	RowVersion version = *removed;

	while (was_removed_in_time(renames, table, &version, slot) && fetch_successor(renames, table, &version, slot) &&
		   version_of_row(parent, removed->relid, slot, &version) &&
		   !key_equal(&parent->key, version.values, renames->key))
	{
		renames->names = lappend(renames->names, key_copy(&parent->key, version.values));
		if ((renames->wanted != NULL && key_equal(&parent->key, version.values, renames->wanted)) ||
			!is_removed(renames, slot, &version))
			break;
	}
	ExecDropSingleTupleTableSlot(slot);
	table_close(table, NoLock);
}

static Renames
find_renames(const Rule *rule, const Datum *key, const Datum *wanted, CommandId until)
{
	Renames renames = {.key = key, .wanted = wanted, .until = until, .view = view_of_own_changes(InvalidCommandId)};
	Selection selection = {.key = key, .key_count = rule_key(rule)->count, .span = SPAN_ALWAYS};

	if (rule->parent != NULL)
		scan_table(rule->parent, &selection, &renames.view, follow_versions, &renames);
	return renames;
}

List *
key_later_names(const Rule *rule, const Datum *key)
{
	return find_renames(rule, key, NULL, InvalidCommandId).names;
}

bool
key_was_renamed_by(const Rule *rule, const Datum *from, const Datum *to, CommandId command)
{
	Renames renames = find_renames(rule, from, to, command);

	foreach_ptr (const Datum, name, renames.names)
		if (key_equal(rule_key(rule), name, to))
			return true;
	return renames.left_partition;
}

bool
key_was_renamed(const Rule *rule, const Datum *from, const Datum *to)
{
	return key_was_renamed_by(rule, from, to, InvalidCommandId);
}
