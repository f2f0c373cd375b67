/*
 * subxact.c
 *	  Running something in a subtransaction, so that it can be undone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "util/spi.h"

static Size
bytes_in_use(MemoryContext context)
{
	MemoryContextCounters totals = {0};

	context->methods->stats(context, NULL, NULL, &totals, false);
	return totals.totalspace - totals.freespace;
}

/*
 * The server keeps a subtransaction's memory context until the transaction ends, unless it was never used.  A
 * statement trigger uses it and frees all that it took, which would keep 8 kB for each call.
 */
static void
reset_if_unused(MemoryContext context, Size bytes_when_empty)
{
	if (context->firstchild == NULL && context->reset_cbs == NULL && bytes_in_use(context) == bytes_when_empty)
		MemoryContextReset(context);
}

ErrorData *
attempt(void (*work)(void *state), void *state, bool keep)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;
	volatile Size bytes_when_empty;

	BeginInternalSubTransaction(NULL);
	bytes_when_empty = MemoryContextIsEmpty(CurTransactionContext) ? bytes_in_use(CurTransactionContext) : 0;
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		work(state);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	if (error == NULL && keep)
	{
		reset_if_unused(CurTransactionContext, bytes_when_empty);
		ReleaseCurrentSubTransaction();
	}
	else
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return error;
}

bool
error_is_about_data(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_INVALID_TRANSACTION_STATE:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_SYSTEM_ERROR:
		case ERRCODE_INTERNAL_ERROR:
			return false;
		default:
			return error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE;
	}
}
