/*
 * survey.c
 *	  The fleet as a list of moves would leave it.
 */
#include "postgres.h"

#include "placement/repair.h"
#include "util/pg_allocator.h"

static void
ignore_stored_rows(ReadView *view, const List *moves)
{
	int64 *ids = palloc(list_length(moves) * sizeof(int64));
	int count = 0;

	foreach_ptr (const Move, move, moves)
		if (!move->is_new)
			ids[count++] = move->booking.id;
	view_ignore_ids(view, ids, count);
}

/* It has an id that no row has, so it is neither ignored nor taken for a tenant. */
static RowVersion
planned_version(const Rule *rule, const Move *move)
{
	Booking planned = {.id = PG_INT64_MIN,
					   .instance = move->instance,
					   .span = move->booking.span,
					   .demand = move->demand,
					   .exclusive = move->request->spec.exclusive,
					   .pins = move->pins,
					   .expiry = INSTANT_MAX};

	return booking_version(rule, &planned, ROW_OWN_INSERT);
}

const Candidate *
survey_refresh(Survey *survey, Datum instance, const List *moves)
{
	Candidates *candidates = survey->candidates;
	Candidate *candidate = candidates_find(candidates, instance);
	RowVersion *versions;
	KeyTimeline *kt;

	if (candidate == NULL)
		return NULL;
	ignore_stored_rows(&survey->view, moves);
	kt = key_timeline_create(candidate->kt->rule, &survey->view, candidates->fit.dimensions, candidate->kt->key);
	kt->unwritten = versions = palloc(list_length(moves) * sizeof(RowVersion));
	foreach_ptr (const Move, move, moves)
		if (move->fate != FATE_HOMELESS && span_overlaps(move->booking.span, candidates->span) &&
			is_same_instance(move->instance, instance))
			versions[kt->unwritten_count++] = planned_version(kt->rule, move);
	key_timeline_read_timeless(kt);
	key_timeline_read_span(kt, candidates->span);
	candidate->kt = kt;
	candidate->room->extremes = NULL;
	return candidate;
}

Survey *
survey_read(const Request *request, const Fleet *fleet, const ReadView *view, Span span, const List *moves)
{
	Survey *survey = palloc(sizeof(Survey));

	survey->view = *view;
	ignore_stored_rows(&survey->view, moves);
	survey->candidates = candidates_read(request, fleet, &survey->view, span);
	foreach_ptr (const Move, move, moves)
	{
		const Candidate *candidate = move->fate == FATE_HOMELESS || !span_overlaps(move->booking.span, span)
										 ? NULL
										 : candidates_find(survey->candidates, move->instance);

		if (candidate != NULL && candidate->kt->unwritten == NULL)
			survey_refresh(survey, move->instance, moves);
	}
	return survey;
}

Resources
survey_largest(const Survey *survey, Assumption assume)
{
	const Candidates *candidates = survey->candidates;
	Resources largest = NO_RESOURCES;
	const bool *none = palloc0(candidates->fit.dimensions->count * sizeof(bool));

	for (int i = 0; i < candidates->count; i++)
	{
		Resources own = headroom_resources(candidate_headroom(&candidates->items[i], assume), HEADROOM_CAPACITY, none);

		if (!resources_within(own, largest))
			largest = resources_sum(&pg_allocator, largest, resources_excess(&pg_allocator, own, largest));
	}
	return largest;
}

/* An excess on one instance takes nothing from the others. */
static void
add_what_is_free(Timeline *pool, const Candidate *candidate, Assumption assume, const bool *asked)
{
	Sweep sweep = sweep_begin(&candidate->kt->timeline, candidate->span);

	while (sweep_next(&sweep))
	{
		timeline_add(pool, ROLE_SUPPLY, ROW_COMMITTED, sweep.span);
		for (int i = 0; i < sweep.dimension_count; i++)
			if (asked[i])
				timeline_hold(pool, i, amount_max(sweep_free(&sweep, i, assume), 0));
	}
	sweep_end(&sweep);
}

bool
survey_has_room_in_all(const Survey *survey, Assumption assume, const List *moves)
{
	const Candidates *candidates = survey->candidates;
	Timeline pool = timeline_empty(&pg_allocator, candidates->fit.dimensions, BOUNDED_BY_SUPPLY);
	const bool *asked;
	Headroom room;

	foreach_ptr (const Move, move, moves)
	{
		timeline_add(&pool, ROLE_LOAD, ROW_COMMITTED, move->booking.span);
		timeline_hold_all(&pool, CLASS_AMOUNT, move->request->spec.demand);
	}
	asked = timeline_named(&pool, ROLE_LOAD, candidates->span);
	for (int i = 0; i < candidates->count; i++)
		add_what_is_free(&pool, &candidates->items[i], assume, asked);
	room = headroom_during(&pool, candidates->span, assume);
	for (int i = 0; i < room.count; i++)
		if (room.extremes[i].free < 0)
			return false;
	return true;
}
