/*
 * visibility.h
 *	  One consistent view of the tables: a clock, a snapshot, and which
 *	  versions of rows count under it.
 */
#ifndef RESCHED_VISIBILITY_H
#define RESCHED_VISIBILITY_H

#include "access/htup.h"
#include "nodes/bitmapset.h"
#include "storage/buf.h"
#include "utils/snapshot.h"

#include "tables/read/table_desc.h"

/* What the guard can find out about other transactions, to take their changes as not made. */
typedef struct Probes
{
	/* Is the version's writer waiting to have this very change accepted? */
	bool (*is_marked)(const struct Probes *probes, const RowVersion *version, bool replaced);

	/* Or another change made by the command that inserted it, on any key or on the one that is read? */
	bool (*is_command_marked)(const struct Probes *probes, const RowVersion *version, bool on_key);

	/* Is the transaction in progress, with every check still to come? */
	bool (*is_unclaimed)(TransactionId xid);

	uint32 mark_space;
	uint32 key_hash; /* of the key that is read */
} Probes;

typedef struct ReadView
{
	Instant clock;
	Snapshot snapshot;
	bool in_flight; /* is every version read, and not only those that the snapshot sees? */

	/* See view_of_own_changes(). */
	bool own_changes;
	CommandId command;

	CommandId since; /* what this transaction did before that command is taken as committed */

	bool as_committed; /* are other transactions' changes then taken as not made?  That takes no predicate locks. */
	bool as_before;	   /* and this transaction's too? */
	bool as_after;	   /* is what this transaction has removed left out? */
	bool as_another;   /* are this transaction's changes in flight, like any other's? */
	const Probes *probes;
	PinScope pins;
	bool supply_ahead;	   /* read capacity beyond the span too, for ever? */
	bool unlimited_loads;  /* read loads even where nothing limits them? */
	bool shows_unpinned;   /* as an excess, rather than find devices for them? */
	bool omits_new_quotas; /* those that this transaction has given to an owner? */
	bool keeps_settings;   /* compute rows under the session's settings, rather than the fixed ones? */
	bool strict;		   /* refuse a bad amount, rather than pass over it? */
	bool strict_on_own;	   /* but only in rows that this transaction has added? */

	const Bitmapset *dimensions; /* the only ones whose load is wanted, or NULL; a rule may read more */

	struct OwnerTree *owners; /* if it has been read under this view for several keys */

	/* Partitions whose rows are ROW_OWN_INSERT, and the only ones that "strict" is about. */
	List *new_tables;

	/* Loads to leave out: by id, by any tuple that they are made of, and by their own position. */
	const int64 *ignored_ids; /* ascending */
	int ignored_count;
	struct HTAB *ignored_tuples; /* NULL if there are none */
	Oid ignored_relid;
	ItemPointerData ignored_tid;
} ReadView;

/* By this session so far, dead ones too. */
extern uint64 tuples_read;

/* What the running statement sees, were there no row security. */
extern ReadView view_of_statement(void);

/* What is committed now and what is in flight, whatever the isolation level.  It must be ended. */
extern ReadView view_begin_in_flight(void);

/* Sees what is in flight too, but with another view's clock and snapshot.  It must be ended. */
extern ReadView view_begin_beside(const ReadView *other);

/* What is committed now, and what this transaction has written.  It must be ended too. */
extern ReadView view_begin_committed(void);
extern void view_end(ReadView *view);

/*
 * Only the versions that one command of this transaction added or removed,
 * whatever has become of them since.  Given InvalidCommandId, those that any
 * of its commands removed.
 */
extern ReadView view_of_own_changes(CommandId command);

/* Another transaction that has a change to the table in flight, or NO_XID.  Reads every row. */
extern Xid table_writer(Oid relid);

/* An update counts as a deletion, and a row lock does not. */
extern bool is_deleted_by_this_transaction(HeapTupleHeader header);

/* The command that inserted a tuple of this transaction's. */
extern CommandId inserting_command(HeapTupleHeader header);

/*
 * Fills in the version's position, transactions and state, and returns
 * false if it does not count.  The buffer must be locked.  Unless the view is
 * in_flight, only visible tuples may be passed.
 */
extern bool view_classify_tuple(const ReadView *view, HeapTuple tuple, Buffer buffer, RowVersion *version);

/* The second step of classifying, which probes locks and so needs the buffer unlocked.  False if it does not count. */
extern bool view_probe(const ReadView *view, const TableDesc *desc, RowVersion *version);

static inline bool
view_is_strict(const ReadView *view, const RowVersion *version)
{
	return view->strict && ((view->new_tables == NIL && !view->strict_on_own) || version->row_state == ROW_OWN_INSERT);
}

/* Sorts the array and keeps it. */
extern void view_ignore_ids(ReadView *view, int64 *ids, int count);
extern bool view_ignores_id(const ReadView *view, int64 id);

extern void view_ignore_tuple(ReadView *view, Oid relid, const ItemPointerData *tid);
extern bool view_ignores_tuple(const ReadView *view, const RowVersion *version);

#endif
