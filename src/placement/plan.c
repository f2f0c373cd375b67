/*
 * plan.c
 *	  Placing a request in the room that a plan has made for it.
 *
 * The plan took its units one at a time.  Here they are placed as any request is, so every option holds in the same
 *way.
 */
#include "postgres.h"

#include "placement/repair.h"

/* Would a booking that is moved have some of the time that the cut frees? */
static bool
frees_room_for_a_move(const RoomPlan *plan, const Move *cut)
{
	foreach_ptr (const Move, move, plan->displaced)
		if (move->fate == FATE_PLACED && move->booking.span.end > cut->booking.span.end &&
			is_same_instance(move->instance, cut->instance))
			return true;
	return false;
}

static void
spare_if_needless(RoomPlan *plan, Survey *survey, Move *cut)
{
	List *others = list_delete_ptr(list_copy(plan->displaced), cut);
	Assignments assignments;

	survey_refresh(survey, cut->instance, others);
	if (assign(survey->candidates, ASSUME_WORST, &assignments))
	{
		plan->displaced = others;
		plan->assignments = assignments;
	}
	else
		survey_refresh(survey, cut->instance, plan->displaced);
}

bool
plan_assign(RoomPlan *plan, const Request *request, const ReadView *view)
{
	Fleet fleet = fleet_select(&request->filter);
	Span span = ((const Move *) linitial(plan->wanted))->booking.span;
	Survey *survey = survey_read(request, &fleet, view, span, plan->displaced);

	if (!assign(survey->candidates, ASSUME_WORST, &plan->assignments))
		return false;

	/* A later unit's victim may have made room for an earlier unit too. */
	foreach_ptr (Move, move, list_length(plan->displaced) > 1 ? list_copy(plan->displaced) : NIL)
		if (move->fate == FATE_CUT && !frees_room_for_a_move(plan, move))
			spare_if_needless(plan, survey, move);
	return true;
}
