/*
 * earliest_group.h
 *	  The first window in which all of a job fits at once.
 */
#ifndef RESCHED_PLACEMENT_EARLIEST_GROUP_H
#define RESCHED_PLACEMENT_EARLIEST_GROUP_H

#include "placement/assign.h"
#include "placement/earliest.h"

/* The window with which a quest begins. */
extern Span quest_first_window(const Quest *quest);

/* The survey must have been read for the quest's first window, and is moved on from there.  Quotas count. */
extern bool layout_earliest(Survey *survey, Quest *quest, Layout *layout);

#endif
