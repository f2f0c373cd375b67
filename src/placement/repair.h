/*
 * repair.h
 *	  Planning which bookings to move or cut, so that others fit.  Nothing here writes.
 */
#ifndef RESCHED_REPAIR_H
#define RESCHED_REPAIR_H

#include "algo/fleet/eviction.h"
#include "placement/move.h"

typedef struct Wish
{
	List *moves; /* that want room */
	List *groups;

	/* Of which the moves are the units or parts, if they are new. */
	const Request *request;

	bool may_cut; /* only if they all have one window */
	Instant present;
	List *passed_over; /* RowRef: tenants to leave alone */
} Wish;

typedef struct RoomPlan
{
	List *wanted;			 /* copies of the wish's moves, all placed */
	List *displaced;		 /* each placed or cut */
	Assignments assignments; /* of the wish's request */
	double lost;
	Xid hangs_on; /* a transaction in flight that must end before any plan can be made */
} RoomPlan;

/* NULL if the rule finds none. */
extern RoomPlan *plan_room(const Wish *given);

/* plan.c */

/* Places the request in the room that the plan makes, and spares those whose cuts it can do without. */
extern bool plan_assign(RoomPlan *plan, const Request *request, const ReadView *view);

/* survey.c: the fleet as a list of moves would leave it. */

typedef struct Survey
{
	Candidates *candidates;
	ReadView view;
} Survey;

/* The view must not end before it does. */
extern Survey *survey_read(const Request *request, const Fleet *fleet, const ReadView *view, Span span,
						   const List *moves);

/* After the moves have changed on that instance.  Returns its candidate. */
extern const Candidate *survey_refresh(Survey *survey, Datum instance, const List *moves);

/* The most that any instance has of each dimension. */
extern Resources survey_largest(const Survey *survey, Assumption assume);

/* Is enough free for the moves at every instant, if instances and devices did not matter? */
extern bool survey_has_room_in_all(const Survey *survey, Assumption assume, const List *moves);

/* victims.c */

typedef struct Victims
{
	const Candidate *candidate;
	List *tenants; /* Tenant.  One that may move is to be moved, and otherwise cut. */
	Upheaval cost;
} Victims;

/* The cheapest to displace so that a unit fits.  Amounts count as parts of "largest". */
extern bool choose_victims(const Candidates *candidates, Assumption assume, Tenants tenants, Resources largest,
						   Victims *victims);

#endif
