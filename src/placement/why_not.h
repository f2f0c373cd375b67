/*
 * why_not.h
 *	  Why a unit does not fit a candidate.
 */
#ifndef RESCHED_WHY_NOT_H
#define RESCHED_WHY_NOT_H

#include "placement/assign.h"

typedef enum ObstacleKind
{
	OBSTACLE_NONE,
	OBSTACLE_MODEL,
	OBSTACLE_MAINTENANCE,
	OBSTACLE_EXCLUSIVE,
	OBSTACLE_DIMENSION,
	OBSTACLE_FRAGMENTATION,
	OBSTACLE_CPUS,
	OBSTACLE_KINDS
} ObstacleKind;

typedef struct Obstacle
{
	ObstacleKind kind;

	/* Of an OBSTACLE_DIMENSION.  The capacity of an OBSTACLE_CPUS is its number of CPUs. */
	int dimension;
	Amount capacity;
	Amount free;
	Amount asked;
} Obstacle;

/* What to ask about the candidate: the unit or, if it scatters, a part that fits there, or else the smallest. */
extern const Candidates *least_asked_of(const Candidates *candidates, const Candidate *candidate);

/* In the candidate's own window.  Quotas play no part here. */
extern Obstacle candidate_obstacle(const Candidates *candidates, const Candidate *candidate, Assumption assume);

/* Would it fit at some time from then on, if nothing else were booked? */
extern bool can_ever_fit(const Candidates *candidates, const Candidate *candidate);

/* The same for the whole request, on all the candidates together. */
extern bool group_can_ever_fit(const Candidates *candidates);

/* What would be in the way in the candidate's window even then. */
extern Obstacle lasting_obstacle(const Candidates *candidates, const Candidate *candidate);

/* One word. */
extern const char *obstacle_name(ObstacleKind kind);

/* obstacle_name(), a colon and the particulars. */
extern char *obstacle_text(const Candidates *candidates, const Obstacle *obstacle);

#endif
