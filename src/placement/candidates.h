/*
 * candidates.h
 *	  A fleet, read for one window, on which a request is to be placed.
 */
#ifndef RESCHED_CANDIDATES_H
#define RESCHED_CANDIDATES_H

#include "algo/fleet/instance_score.h"
#include "placement/pack.h"
#include "placement/quotas.h"
#include "tables/builtin/fleet.h"

/* Some copies of a unit.  A unit is one booking, or several parts, which share an instance unless it scatters. */
typedef struct Request
{
	BookingSpec spec; /* its demand is that of a whole unit */
	const Resources *parts;
	int part_count; /* 0 if the unit is one booking */
	int replicas;
	bool apart;
	const InstanceStrategy *strategy;
	const char *cluster_strategy; /* or NULL */
	FleetFilter filter;			  /* where it may go */
} Request;

typedef struct Candidate
{
	KeyTimeline *kt;
	NullableDatum cluster;
	NullableDatum set; /* see Fleet */
	Span span;		   /* for which it was read; its capacity was read from then on for ever */
	Headroom *room;	   /* the last that was worked out */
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

/* May its parts lie on several instances? */
static inline bool
request_scatters(const Request *request)
{
	return request->part_count > 1 && (request->apart || request->filter.same != (Datum) 0);
}

/* The view must outlive it. */
extern Candidates *candidates_read(const Request *request, const Fleet *fleet, ReadView *view, Span span);

/* The same instances, asked for one of the parts. */
extern Candidates *candidates_for_part(const Candidates *candidates, int part);

/* The same, with each place to be within what is left of the room, which is used up as units are placed. */
extern Candidates *candidates_within(const Candidates *candidates, QuotaRoom *room);

/* The same request on none of the instances, with room for so many. */
extern Candidates *candidates_empty(const Candidates *candidates, int allocated);

/* Lists of Candidates, in order of their first instances.  One that is not current, or in no cluster, is in none. */
extern List *candidates_by_cluster(const Candidates *candidates);
extern List *candidates_by_set(const Candidates *candidates);

/* Is another transaction changing any of them? */
extern bool candidates_in_flight(const Candidates *candidates);

/* NULL if the instance is none of them. */
extern Candidate *candidates_find(const Candidates *candidates, Datum instance);

extern Parts candidates_parts(const Candidates *candidates);

/* When a window that starts later might first hold more on the candidate. */
extern Instant candidate_next_change(const Candidate *candidate);
extern Instant candidates_next_change(const Candidates *candidates);

/* Reads the candidate again, for the candidates' present span. */
extern void candidates_refresh(const Candidates *candidates, Candidate *candidate);

/* In the candidate's own span.  It must not be changed. */
extern const Headroom *candidate_headroom(const Candidate *candidate, Assumption assume);

static inline bool
candidate_is_current(const Candidates *candidates, const Candidate *candidate)
{
	return candidate->span.start == candidates->span.start;
}

/* Places one unit on one instance, giving an assignment for each part.  The headroom stays as it is. */
extern bool candidates_place(const Candidates *candidates, KeyTimeline *kt, Span span, const Headroom *room,
							 Assignment *assigned);

/* How many units the request may have in the headroom, up to "most". */
extern int candidates_count(const Candidates *candidates, const Candidate *candidate, const Headroom *room, int most);

/* The demand of all replicas together. */
extern Resources request_total(const Request *request);

#endif
