/*
 * refusal.h
 *	  Telling the writer why a change was refused.
 */
#ifndef RESCHED_GUARD_CHECK_REFUSAL_H
#define RESCHED_GUARD_CHECK_REFUSAL_H

#include "guard/change/change.h"

/* Does not return.  The timeline is the one in which the finding was made. */
extern void refuse_change(const Change *change, const KeyCheck *check, const Timeline *timeline,
						  const Finding *finding);

#endif
