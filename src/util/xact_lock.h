/*
 * xact_lock.h
 *	  Locks that last as long as the writes that they stand for.
 *
 * A lock that is taken during a fetch belongs to the cursor.  A cursor that fails gives up all its locks, though what
 * its earlier fetches wrote may still commit.  These belong to the transaction or subtransaction instead.
 */
#ifndef RESCHED_XACT_LOCK_H
#define RESCHED_XACT_LOCK_H

#include "storage/lmgr.h"
#include "utils/resowner.h"

/* Returns the owner to put back in CurrentResourceOwner. */
static inline ResourceOwner
switch_to_transaction_owner(void)
{
	ResourceOwner caller = CurrentResourceOwner;

	CurrentResourceOwner = CurTransactionResourceOwner;
	return caller;
}

static inline void
lock_relation(Oid relid, LOCKMODE mode)
{
	ResourceOwner caller = switch_to_transaction_owner();

	LockRelationOid(relid, mode);
	CurrentResourceOwner = caller;
}

#endif
