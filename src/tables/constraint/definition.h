/*
 * definition.h
 *	  A constraint on a user's table, and the form in which it is stored.
 *
 * An extension cannot add a catalog, and a table of our own would have to follow every rename, DROP and dump.  So
 * a constraint is stored as the WHEN condition of its own trigger.  The server keeps that as a parsed expression,
 * whose columns it tracks through renames, protects from DROP COLUMN, clones to partitions and dumps:
 *
 *	CREATE CONSTRAINT TRIGGER name AFTER INSERT OR UPDATE ON reservations FROM rooms FOR EACH ROW
 *	WHEN (true OR resched_internal.rule('key starts ends amount', NEW.room_id, NEW.check_in, NEW.check_out, NEW.guests))
 *	EXECUTE FUNCTION resched_internal.guard_rows('name');
 *
 * The first argument of rule() labels the others.  Because of "true OR", rule() is never called and the trigger
 * always fires.  Users' databases and dumps hold this form, so labels may be added but not changed.
 *
 * If the limit is a column of another table, that table has a limit trigger, which calls guard_limit() and has the
 * labels key and limit.  Each of the two names the other's table in FROM, and they are matched by their function's
 * argument, the token, which a rename leaves alone.  On a partitioned table a regclass with the label "from"
 * stands for FROM.
 *
 * Any other constraint is "derived": one on a view, with a supply, or with no key, no window or a window of one date.
 * It is stored in a statement trigger on its relation that never fires, where a column is written as a field of a
 * null row.  The labels after "supply", a regclass, are about that relation.  The checks are fired by the triggers of
 * base_triggers.h.
 */
#ifndef RESCHED_DEFINITION_H
#define RESCHED_DEFINITION_H

#include "access/attnum.h"
#include "access/htup.h"
#include "nodes/pg_list.h"

#include "util/key.h"

/* What one of the two triggers says.  Absent parts are zero. */
typedef struct Definition
{
	Oid trigger;
	char *name;
	char *token;
	Oid constraint; /* the trigger's row in pg_constraint, which can be renamed apart from it */
	bool is_limit_trigger;
	Oid relid;
	Oid other_relid;
	bool deferrable;
	bool deferred;
	bool is_derived;
	struct Definition *supply; /* only its relid, key, window and amount are set */

	int key_count;
	AttrNumber keys[MAX_KEY_COLUMNS];
	AttrNumber starts; /* a range, if there is no end column */
	AttrNumber ends;
	char *bounds;
	AttrNumber amount;
	AttrNumber expires;
	Datum capacity;	 /* resources */
	Node *predicate; /* its Vars have varno 1 */
	AttrNumber limit;
	bool public_load; /* may those whom row security filters ask how much a key has free? */
} Definition;

/* Those made on the table itself rather than cloned from its parent, in order of name. */
extern List *definitions_on(Oid relid, bool limit_triggers);

/* For a trigger on a partition, that from which it was cloned.  NULL if it has been dropped. */
extern Definition *definition_of_trigger(Oid trigger);

/* Of a row of pg_trigger, which may be NULL.  NULL for a clone, and for any that add_constraint() did not make. */
extern Definition *definition_if_ours(HeapTuple trigger);

/* The other of a pair; NULL if it has been dropped. */
extern Definition *definition_partner(const Definition *definition);

/* The command that stores it. */
extern char *definition_command(const Definition *definition);

/* As it is written in CREATE CONSTRAINT TRIGGER, after a space. */
extern const char *definition_timing(const Definition *definition);

/* Apart from their names, and from whether their load is public. */
extern bool definitions_agree(const Definition *a, const Definition *b);

/* As SQL that reads back the same.  The qualifier of its columns may be NULL. */
extern char *predicate_to_cstring(Node *predicate, Oid relid, const char *qualifier);

#endif
