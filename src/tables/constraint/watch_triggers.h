/*
 * watch_triggers.h
 *	  The triggers that notice the writes to a guarded table which no check accounts for.
 *
 *	CREATE TRIGGER guard_resched_removal AFTER UPDATE OR DELETE ON t FOR EACH ROW
 *	WHEN (resched_internal.note_write('t'::regclass)) EXECUTE FUNCTION resched_internal.watch();
 *
 * The other, guard_resched_replica, is for every write in replica mode.  Their conditions do the work, so they never
 * fire.  Without them every check scans, and nothing else changes.
 */
#ifndef RESCHED_WATCH_TRIGGERS_H
#define RESCHED_WATCH_TRIGGERS_H

#include "tables/constraint/definition.h"

/* What the catalogs say of a table and its partitions, but for any that is being detached. */
typedef struct TableWatch
{
	uint64 stamp; /* changes when any of them, or of their triggers, is altered */
	bool is_watched;
	TransactionId altered_by; /* the transaction that described it, if that had altered one */
	List *base_triggers;
	List *tables; /* the OIDs of them all */
} TableWatch;

/* Locks the table. */
extern const TableWatch *table_watch(Oid relid);

/* Is every write either checked under the constraint or noticed?  NULL stands for the built-in rules. */
extern bool table_watch_covers(const TableWatch *watch, const Definition *definition);

/* Is it one of the built-in tables in which any write can change what bookings are charged? */
extern bool table_is_context(Oid relid);

/* Makes or mends them, if the table has a guard of its own. */
extern void watch_triggers_create(Oid relid);

/* Removes them, if it has none. */
extern void watch_triggers_release(Oid relid);

/* ENABLE TRIGGER ALL takes the second out of replica mode, and this puts it back. */
extern void watch_triggers_restore_mode(Oid relid);

#endif
