/*
 * earliest_group.h
 *	  The first window in which all of a request fits at once.
 */
#ifndef RESCHED_PLACEMENT_EARLIEST_GROUP_H
#define RESCHED_PLACEMENT_EARLIEST_GROUP_H

#include "placement/assign.h"
#include "placement/earliest.h"

/* The window with which a search begins. */
extern Span search_first_window(const StartSearch *search);

/* The survey must have been read for the search's first window, and is moved on from there.  Quotas count. */
extern bool earliest_assignments(Candidates *candidates, StartSearch *search, Assignments *assignments);

#endif
