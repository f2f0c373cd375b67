/*
 * xact_state.h
 *	  What the guard remembers of the transaction: forced writes, its own pinning and altered tables.
 */
#ifndef RESCHED_XACT_STATE_H
#define RESCHED_XACT_STATE_H

#include "tables/read/rule.h"

/* Has the guard forget, and let go, at the end of each transaction. */
extern void transaction_watch(void);

/*
 * What is written for the instance between these two may exceed its capacity.
 * Only an admin can begin.  An error in between ends it too.  It goes by command
 * ids, so it holds for a check that is deferred.
 */
extern void force_begin(Datum instance);
extern void force_end(void);

/* In place of force_begin(): the writes may exceed any constraint whose relation the current user owns.  An admin's may
 * also set quotas below what is booked. */
extern void force_begin_as_owner(void);

extern bool is_forced(const Rule *rule, const TableDesc *desc, const Datum *key, CommandId command);

/* The next command gives bookings the pins of GPUs that they are counted on already. */
extern void note_pinning_command(void);
extern bool is_pinning_command(CommandId command);

/*
 * An excess is let be where the transaction has removed as much as it added.
 * After a schema change that proves nothing: what it removed may never have
 * counted, a rewrite makes every row look added, and a new NOT NULL or an index
 * that is made again can hide the removed rows.
 */
extern void note_altered_table(Oid relid);
extern bool is_altered(const Rule *rule);

/* When one of its tables was last altered or rewritten; FirstCommandId if none was. */
extern CommandId last_alteration(const TableDesc *desc);

#endif
