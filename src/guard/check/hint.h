/*
 * hint.h
 *	  Finding a later window for a row that was refused.
 */
#ifndef RESCHED_GUARD_CHECK_HINT_H
#define RESCHED_GUARD_CHECK_HINT_H

#include "guard/change/change.h"

/* "on_pin" says that the refusal was over a device. */
extern const char *hint_of_opening(const Change *change, const KeyCheck *check, ReadView *view, bool on_pin);

#endif
