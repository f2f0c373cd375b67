/*
 * check.h
 *	  The guard's check of one change.
 */
#ifndef RESCHED_GUARD_CHECK_CHECK_H
#define RESCHED_GUARD_CHECK_CHECK_H

#include "guard/change/change.h"

/* Returns once the change is accepted, which may take waiting; otherwise refuses it. */
extern void check_change(Change *change);

#endif
