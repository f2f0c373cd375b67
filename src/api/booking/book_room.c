/*
 * book_room.c
 *	  What a call of book() wishes room for.
 */
#include "postgres.h"

#include "api/booking/book.h"
#include "guard/booking/booking.h"

/* Each start of a search costs a plan, so only the first few are tried. */
#define MAX_STARTS 16

static Request *
unit_of(const Request *request)
{
	Request *unit = palloc(sizeof(Request));

	*unit = *request;
	unit->replicas = 1;
	unit->cluster_strategy = NULL;
	return unit;
}

static Request *
part_of(const Request *request, int part)
{
	Request *unit = unit_of(request);

	unit->part_count = 0;
	unit->spec.demand = request->parts[part];
	unit->spec.pin_cpus &= resources_amount(request->parts[part], "cpu") > 0;
	return unit;
}

/* A move for each replica or, if the request scatters, for each part, the largest first. */
static List *
moves_of(const Request *request, Span span)
{
	bool scatters = request_scatters(request);
	const int *order = scatters ? demands_by_size(request->parts, request->part_count) : NULL;
	Request *unit = scatters ? NULL : unit_of(request);
	BookingGroup *group = palloc(sizeof(BookingGroup));
	List *moves = NIL;

	*group = (BookingGroup){{.same = request->filter.same, .apart = request->apart}, NIL};
	for (int i = 0; i < (scatters ? request->part_count : request->replicas); i++)
	{
		Move *move = palloc(sizeof(Move));

		if (scatters && (i == 0 || !resources_equal(unit->spec.demand, request->parts[order[i]])))
			unit = part_of(request, order[i]);
		*move = (Move){
			.booking.span = span, .is_new = true, .request = unit, .group = ties_bind(&group->ties) ? group : NULL};
		moves = lappend(moves, move);
	}
	return moves;
}

static Instant
next_start(const Request *request, Span window)
{
	Fleet fleet = fleet_select(&request->filter);
	ReadView view = view_begin_in_flight();
	Instant next = candidates_next_change(candidates_read(request, &fleet, &view, window));

	view_end(&view);
	return next;
}

static RoomOutcome
make_room_at(const Request *request, Span window, Displacement *displacement)
{
	displacement->wish.moves = moves_of(request, window);
	return make_room(displacement);
}

static RoomOutcome
make_room_at_some_start(const Request *request, const StartSearch *search, Displacement *displacement)
{
	RoomOutcome outcome = ROOM_NONE;
	Instant start = search->within.start;

	for (int i = 0; outcome == ROOM_NONE && i < MAX_STARTS && start < search->within.end; i++)
	{
		Span window = {start, duration_end(&search->duration, start)};

		if (window.end > search->within.end)
			break;
		if ((outcome = make_room_at(request, window, displacement)) == ROOM_NONE)
			start = next_start(request, window);
	}
	return outcome;
}

RoomOutcome
make_room_for_call(const BookCall *call, const StartSearch *search, Displacement *displacement)
{
	const Request *request = &call->request;
	RoomOutcome outcome;

	if (tenants_during(search->within, history_end()).count == 0)
		return ROOM_NONE;
	displacement->wish.request = request;
	displacement->wish.may_cut = call->options.duration.isnull && !request->spec.preemptible;
	if (call->options.duration.isnull)
		return make_room_at(request, call->span, displacement);

	/* A later start is better than a cut. */
	outcome = make_room_at_some_start(request, search, displacement);
	displacement->wish.may_cut = !request->spec.preemptible;
	return outcome == ROOM_NONE && displacement->wish.may_cut ? make_room_at_some_start(request, search, displacement)
															  : outcome;
}
