/*
 * subxact.h
 *	  Running something in a subtransaction, so that it can be undone.
 */
#ifndef RESCHED_SUBXACT_H
#define RESCHED_SUBXACT_H

/*
 * Returns NULL, or the error that undid the work.  With "keep" false the work
 * is undone even if it succeeds.  It allocates in CurrentMemoryContext.
 */
extern ErrorData *attempt(void (*work)(void *state), void *state, bool keep);

#endif
