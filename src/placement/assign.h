/*
 * assign.h
 *	  Deciding where each of a job's bookings goes.
 */
#ifndef RESCHED_PLACEMENT_ASSIGN_H
#define RESCHED_PLACEMENT_ASSIGN_H

#include "placement/candidates.h"

#define MAX_REPLICAS 10000

typedef struct Assignment
{
	const Site *site;
	Resources demand;
	Resources pins;
} Assignment;

typedef struct Layout
{
	Span span;
	Assignment *items;
	int count;
	int room;
} Layout;

/* All of the job or nothing, on the sites that are current.  Quotas play no part here. */
extern bool layout_make(const Survey *survey, Outlook outlook, Layout *layout);

/* What all its bookings would take.  The owner's quotas must count. */
extern Takings layout_takings(const Survey *survey, const Layout *layout);

/* For a layout that only the best outlook allows: a transaction in flight that is in its way. */
extern Writer layout_writer(const Survey *survey, const Layout *layout);

/* Refuses more than MAX_REPLICAS. */
extern void check_booking_count(int count);

#endif
