/*
 * transaction.h
 *	  What the guard remembers of the transaction: forced writes.
 *
 * They are tied to command ids, so they hold for a check that is deferred.
 */
#ifndef RESCHED_GUARD_TRANSACTION_H
#define RESCHED_GUARD_TRANSACTION_H

#include "ledger/rule.h"

/* Has the guard forget, and let go, at the end of each transaction. */
extern void transaction_watch(void);

/*
 * What is written for the instance between these two may exceed its capacity.
 * Only an admin can begin.  An error in between ends it too.
 */
extern void force_begin(Datum instance);
extern void force_end(void);
extern bool is_forced(const Rule *rule, const Datum *key, CommandId command);

#endif
