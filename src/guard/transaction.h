/*
 * transaction.h
 *	  What the guard remembers of the transaction: forced writes and renames.
 *
 * Both are tied to command ids, so they hold for a check that is deferred.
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

/* Notes that the command changed a parent's key, and that the foreign keys have followed. */
extern void rename_note(const Rule *rule, const Datum *from, const Datum *to, CommandId command);

/* Did a foreign key make this change of a key, to follow its parent? */
extern bool rename_cascaded(const Rule *rule, const Datum *from, const Datum *to, CommandId command);

/* The other keys that what a command wrote under this one may have had since. */
extern List *rename_follow(const Rule *rule, const Datum *key, CommandId command);

/* Has a command that ran within this one, as in its trigger, renamed the key? */
extern bool rename_is_nested(const Rule *rule, const Datum *key, CommandId command);

/* Does what had this key when the transaction began have another now?  Its old rows are then not this key's. */
extern bool rename_vacated(const Rule *rule, const Datum *key);

#endif
