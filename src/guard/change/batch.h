/*
 * batch.h
 *	  Judging the many rows of one command in few sweeps.
 */
#ifndef RESCHED_GUARD_CHANGE_BATCH_H
#define RESCHED_GUARD_CHANGE_BATCH_H

#include "guard/change/change.h"

/*
 * Is the change known to fit, from a look at more than its own window?  This
 * never waits or refuses; a change that it does not clear gets its own check.
 * The claim must be held.
 */
extern bool batch_clears(const Change *change);

extern void batch_forget(void);

#endif
