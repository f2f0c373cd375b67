/*
 * assign.h
 *	  Deciding where each of a request's bookings goes.
 */
#ifndef RESCHED_ASSIGN_H
#define RESCHED_ASSIGN_H

#include "placement/ranking.h"

typedef struct Assignments
{
	Span span;
	Assignment *items;
	int count;
	int allocated;
} Assignments;

/* All of the request or nothing, on the candidates that are current.  It is within the quotas if it can be. */
extern bool assign(const Candidates *candidates, Assumption assume, Assignments *assignments);

/* How many of the request's replicas the current candidates take between them, whatever their sets and clusters. */
extern int count_units(const Candidates *candidates, Assumption assume);

/* What all its bookings would take. */
extern Takings assignments_takings(const Candidates *candidates, const Assignments *assignments);

/* For assignments that only ASSUME_BEST allows: a transaction in flight that is in its way. */
extern Xid assignments_blocking_xid(const Candidates *candidates, const Assignments *assignments);

/* Refuses more than MAX_REPLICAS. */
extern void check_booking_count(int count);

#endif
