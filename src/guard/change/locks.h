/*
 * locks.h
 *	  The locks that the guard takes.  None is a lock on a row.
 *
 * Claims and marks are flags that others probe and never wait for.  Gates and
 * turns are waited for, but held only while their holder is busy.
 */
#ifndef RESCHED_LOCKS_H
#define RESCHED_LOCKS_H

#include "utils/relcache.h"

#include "tables/read/rule.h"
#include "tables/read/visibility.h"

/*
 * The claim says that some change of this transaction's may have been
 * accepted.  Returns false if it was held already.
 */
extern bool claim_take(void);
extern void claim_drop(void);

/* The marks say that this change of a row waits, and is to be taken as not made. */
typedef struct Marks
{
	uint32 space; /* which guards will look again; others must not heed the marks */
	Oid relid;
	CommandId command;
	const ItemPointerData *added; /* either may be NULL */
	const ItemPointerData *replaced;
	List *key_hashes; /* of the keys whose devices will be looked at again */
} Marks;

extern void marks_set(const Marks *marks);
extern void marks_clear(const Marks *marks);
extern Probes probes_for(const Marks *marks);

/*
 * A gate lets one undecided check at a time look at a key.  A series takes one
 * on its request key too, for the whole call, which only calls with that key wait for.
 */
typedef uint64 Gate;

extern Gate gate_for(const TableDesc *loads, const Datum *key);

/*
 * Any two owners may share a quota, which only a look can tell, so all share a gate.  So do the keys of a partitioned
 * table, since the check of a row that changes partition is not told of its old key.
 */
extern Gate gate_of_key(const Rule *rule, const Datum *key);

/* Sorts the gates, so that everyone takes them in one order. */
extern void gates_enter(Gate *gates, int count);
extern void gates_leave(const Gate *gates, int count);

/*
 * The turn keeps choosers from picking the same devices of an instance.  It
 * is only an aid, so it is waited for briefly and then done without.  Taking
 * another instance's ends the last.
 */
extern void turn_take(Gate instance);

/* The same for choosers among a fleet, which is known by its first instance. */
extern void fleet_turn_take(Gate first_instance);

/* Ends both. */
extern void turn_end(void);

/*
 * A transaction holds the first on a constraint's table from before its first
 * check.  Whoever brings in rows that checks cannot see takes the second, which
 * waits for those transactions and holds back others, but not readers.
 */
extern void checks_lock(const Rule *rule);
extern void checks_lock_out(const Rule *rule);

/* Schema changes and index builds wait for a writer by this lock.  Fails if it has been lost since the write. */
extern void writer_lock_keep(Relation table);

/*
 * Makes the locks that the server has taken on a table or view the transaction's, so that they do not go with a cursor
 * that fails.  Returns whether one of them holds back writers.
 */
extern bool table_locks_keep(Oid relid);

/* Does another transaction hold back its writers, as one that alters or truncates it does? */
extern bool table_is_closed(Oid relid);

/*
 * Whoever changes a function takes the first, and whoever adds a predicate that
 * calls a user's function takes the second, so that one of them sees the other.
 */
extern void functions_lock_for_change(void);
extern void functions_lock_against_change(void);

/* A function that a constraint calls may be changed to call others.  Two who took each lock in turn could deadlock. */
extern void functions_lock_for_both(void);

/*
 * Whoever changes something on which it depends what other rows hold marks it.  That holds nobody up, and shows until
 * the transaction ends, be that ours or another.
 */
extern void context_mark(Oid context);
extern bool context_is_changing(Oid context);

/* Ends the turn too. */
extern void wait_for_xid(Xid xid);

/* For one who would rather undo a subtransaction than wait in it. */
typedef struct Impatience
{
	SubTransactionId subtransaction;
	Xid xid;
} Impatience;

/* As attempt().  Once the work has set "subtransaction", a wait in that one sets "xid" and raises an error instead. */
extern ErrorData *attempt_impatiently(void (*work)(void *state), void *state, Impatience *how);

#endif
