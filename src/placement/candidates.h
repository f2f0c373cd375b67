/*
 * candidates.h
 *	  A fleet, read for one window, on which a request is to be placed.
 */
#ifndef RESCHED_CANDIDATES_H
#define RESCHED_CANDIDATES_H

#include "algo/fleet/instance_score.h"
#include "placement/fit.h"
#include "tables/builtin/fleet.h"

/* Some copies of a unit.  A unit is one booking, or several that must share an instance. */
typedef struct Request
{
	BookingSpec spec; /* its demand is that of a whole unit */
	const Resources *parts;
	int part_count; /* 0 if the unit is one booking */
	int replicas;
	const InstanceStrategy *strategy;
	const char *cluster_strategy; /* or NULL */
	FleetFilter filter;			  /* where it may go */
} Request;

typedef struct Candidate
{
	KeyTimeline *kt;
	NullableDatum cluster;
	Span span;		/* for which it was read; its capacity was read from then on for ever */
	Headroom *room; /* the last that was worked out */
} Candidate;

typedef struct Candidates
{
	const Request *request;
	FitCheck fit; /* of a whole unit */
	FitCheck *parts;
	int part_count; /* at least 1 */
	Span span;
	Candidate *items; /* in the fleet's order */
	int count;
} Candidates;

/* The view must outlive it. */
extern Candidates *candidates_read(const Request *request, const Fleet *fleet, ReadView *view, Span span);

/* Reads the candidate again, for the candidates' present span. */
extern void candidates_refresh(const Candidates *candidates, Candidate *candidate);

/* In the candidate's own span.  It must not be changed. */
extern const Headroom *candidate_headroom(const Candidate *candidate, Assumption assume);

static inline bool
candidate_is_current(const Candidates *candidates, const Candidate *candidate)
{
	return candidate->span.start == candidates->span.start;
}

/* Places one unit, part by part, giving an assignment for each.  The headroom stays as it is. */
extern bool candidates_place(const Candidates *candidates, KeyTimeline *kt, Span span, const Headroom *room,
							 Assignment *assigned);

/* How many units fit in the headroom, up to "most". */
extern int candidates_count(const Candidates *candidates, const Candidate *candidate, const Headroom *room, int most);

/* The demand of all replicas together. */
extern Resources request_total(const Request *request);

#endif
