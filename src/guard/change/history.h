/*
 * history.h
 *	  Keeping an excess in the past from blocking a change that only carries it along.
 */
#ifndef RESCHED_GUARD_CHANGE_HISTORY_H
#define RESCHED_GUARD_CHANGE_HISTORY_H

#include "guard/change/change.h"

/* Has each key check whose past the command left no worse be judged from now on.  Returns whether there was any. */
extern bool history_excuse(Change *change);

/* Has the key check judged from the present on. */
extern void history_set_aside(KeyCheck *check, Instant present);

#endif
