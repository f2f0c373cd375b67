/*
 * change.h
 *	  The change of one row, as the rules that it falls under see it.
 */
#ifndef RESCHED_CHANGE_H
#define RESCHED_CHANGE_H

#include "commands/trigger.h"

#include "algo/timeline/verdict.h"
#include "guard/change/locks.h"
#include "tables/read/key_timeline.h"

/* A key that the change makes tighter under one rule. */
typedef struct KeyCheck
{
	const Rule *rule;
	const TableDesc *desc; /* of the row */
	const Datum *key;
	Timeline versions; /* of the row alone; every look shares its dimensions */
	Instant from;	   /* before this nothing is judged */
	Growth growth;
	PinScope pins;

	/* The loads that the change adds, for the key's tallies.  The count is -1 if they were not kept. */
	RowVersion *added;
	int added_count;
	bool may_repeat;			/* may one load be among them twice? */
	const RowVersion *replaced; /* by the added one, if the rule has measure_growth; or NULL */

	/* Optional: where the change grows, if only the key's other rows can tell.  "growth" is then the most it can be. */
	Growth (*find_growth)(const struct KeyCheck *check, const Timeline *timeline);

	/* Optional: the keys to judge in place of "key", found anew at each look.  It may add to the view. */
	List *(*find_keys)(const struct KeyCheck *check, ReadView *view);
} KeyCheck;

typedef struct Change
{
	Relation table;
	TupleTableSlot *old_row; /* either may be NULL */
	TupleTableSlot *new_row;
	CommandId command;
	bool is_superseded;		 /* has a later command updated or deleted the new row? */
	bool replaces_committed; /* is the old row another transaction's work? */
	bool takes_the_same;	 /* is the new row known to take just what the old one did? */
	Marks marks;

	List *checks;
	List *derivations; /* each gives more checks at every look */
	List *forced_rules;

	/* Optional, and part of every look: raises an error, or returns a transaction to wait for, or NO_XID. */
	Xid (*find_blocker)(Datum key, const ReadView *view);
	Datum blocker_key;
	bool is_blocked; /* has it returned a transaction already? */

	/* The gates of the old key and the new, under every rule. */
	Gate *gates;
	int gate_count;
	int gates_allocated;
} Change;

/* The trigger must have fired after a row. */
extern Change change_begin(const TriggerData *trigger);

/* Adds a rule of which the row's table is the given table. */
extern void change_add_rule(Change *change, const Rule *rule, const TableDesc *desc);

extern void change_add_gate(Change *change, Gate gate);

/* The two steps of change_add_rule().  The versions are on one key; "other" may be NULL. */
extern KeyCheck *key_check_create(const Change *change, const Rule *rule, const TableDesc *desc,
								  const RowVersion *version, const RowVersion *other);
extern void change_add_check(Change *change, KeyCheck *check);

/* Reads one of the row's versions.  Returns false if there is none, or it holds nothing. */
extern bool change_version(const Change *change, const TableDesc *desc, RowState row_state, RowVersion *version);

/*
 * While a supply's old version is marked, others count all of it, even what a
 * trigger has since lowered again.  So from then on all of it is judged.
 */
extern void change_widen(Change *change);

/* For a load that is not being written.  "old" may be NULL, and otherwise has the same key. */
extern KeyCheck *key_check_of_load(const Rule *rule, const RowVersion *new, const RowVersion *old);

/* The new version of a load that grew, on the timeline of its own versions. */
extern const Entry *key_check_new_entry(const KeyCheck *check);

extern KeyTimeline *key_check_read(const KeyCheck *check, ReadView *view, PinScope pins, Span span);

/* The same for several checks of one rule, with one scan of each table.  Returns their KeyTimelines, in order. */
extern List *key_checks_read(const List *checks, ReadView *view);

extern Finding key_check_judge(const KeyCheck *check, const KeyTimeline *kt);

/* derivation.c */

struct Derivation;

/* Adds a derived rule.  "table" is the one beneath it that the row's table is, or is a partition of. */
extern void change_add_derived(Change *change, const Rule *rule, Oid table);

/*
 * The KeyChecks under this view.  Sets *blocking_xid to a transaction that kept them from being found, or NO_XID.
 * They keep the loads that the change adds only if that is asked for, and there are few.
 */
extern List *derivation_checks(const struct Derivation *derivation, const ReadView *view, bool keep_added,
							   Xid *blocking_xid);

extern const Rule *derivation_rule(const struct Derivation *derivation);

/* Does the check of another change cover it, as long as this one is not marked? */
extern bool derivation_is_cleared(const struct Derivation *derivation);

/* For the end of a transaction, and the abort of a subtransaction. */
extern void derivation_forget_batches(void);

/* batch.c */

/*
 * Is the change known to fit, from a look at more than its own window?  This
 * never waits or refuses; a change that it does not clear gets its own check.
 * The claim must be held.
 */
extern bool batch_clears(const Change *change);

/* Has what is known be forgotten when a transaction ends or a subtransaction aborts. */
extern void batch_watch(void);

/* history.c */

/* For each key check that judges the past, before any look. */
extern void history_note_check(const Change *change, const KeyCheck *check);

/*
 * Has each key check whose past is no worse than it was be judged from now on.  Returns whether there was any.  The
 * change must not be accepted if a transaction is named, since the excuse depends on it.
 */
extern bool history_excuse(Change *change, const Probes *probes, Xid *blocking_xid);

/* Has the key check judged from the present on. */
extern void history_set_aside(KeyCheck *check, Instant present);

#endif
