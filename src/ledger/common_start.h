/*
 * common_start.h
 *	  The first window in which all of a job fits at once.
 */
#ifndef RESCHED_LEDGER_COMMON_START_H
#define RESCHED_LEDGER_COMMON_START_H

#include "ledger/layout.h"
#include "ledger/opening.h"

/* The window with which a quest begins. */
extern Span quest_first_window(const Quest *quest);

/* The survey must have been read for the quest's first window, and is moved on from there.  Quotas count. */
extern bool layout_earliest(Survey *survey, Quest *quest, Layout *layout);

#endif
