/*
 * cascade.c
 *	  Which instance a booking is on while instances are renamed.
 *
 * A rename reaches the bookings only when its foreign key's trigger fires, and until then they have the old name.  So
 * a booking is on the first instance that has given up its name and whose cascade is still to come.  That is exact
 * because no booking is written under such a name once another instance has taken it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "guard/booking/booking.h"

/* A rollback to a savepoint need not be heard of, since a cascade advances the command id for good. */
static struct
{
	TransactionId xid; /* the rest is void unless this is ours */
	KeyMap *commands;  /* a List of them, by old name */
} cascaded;

static List *
commands_that_cascaded(const Datum *name)
{
	return TransactionIdIsCurrentTransactionId(cascaded.xid) ? key_map_find(cascaded.commands, name) : NIL;
}

void
cascade_end(const Rule *rule, const Datum *old_name, CommandId command)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	List *commands = commands_that_cascaded(old_name);

	if (!TransactionIdIsCurrentTransactionId(cascaded.xid))
		cascaded.commands = key_map_create(rule_key(rule), 8);
	cascaded.xid = GetTopTransactionId();
	key_map_put(cascaded.commands, key_copy(rule_key(rule), old_name), lappend_int(commands, (int) command));
	MemoryContextSwitchTo(caller);
}

/* This spares nearly every booking a scan. */
static bool
may_be_renaming(const Rule *rule)
{
	Relation instances = table_open(rule->parent->relid, NoLock);
	bool is_writer = CheckRelationLockedByMe(instances, RowExclusiveLock, false);

	table_close(instances, NoLock);
	return is_writer;
}

/* The first rename from the name that has not cascaded, or NULL. */
static const Rename *
pending_rename(const Rule *rule, const Datum *name)
{
	const List *done = commands_that_cascaded(name);
	const Rename *first = NULL;

	foreach_ptr (const Rename, rename, may_be_renaming(rule) ? key_renames(rule, name) : NIL)
		if ((first == NULL || rename->command < first->command) && !list_member_int(done, (int) rename->command))
			first = rename;
	return first;
}

bool
booking_follows_rename(const Rule *rule, const Datum *from, const Datum *to)
{
	const Rename *rename = key_equal(rule_key(rule), from, to) ? NULL : pending_rename(rule, from);

	return rename != NULL && rename_ends_under(rule, rename, to);
}

void
require_settled_name(const Rule *rule, const Datum *name)
{
	ReadView view;

	if (pending_rename(rule, name) == NULL)
		return;
	view = view_begin_in_flight();
	view.as_committed = true;
	if (key_exists(rule, &view, name))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot write a booking while the name \"%s\" passes from one instance to another",
					   TextDatumGetCString(*name)),
				errhint("Write it in a later statement, and leave the triggers of resched.instances enabled."));
	view_end(&view);
}
