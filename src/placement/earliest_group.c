/*
 * earliest_group.c
 *	  The first window in which all of a request fits at once.
 *
 * A later window can hold more on a candidate only once its start has passed the
 * end of a booking or the start of some capacity.  So we keep, for each candidate,
 * how many units it took when last read and when it might take more, and read
 * only the candidates whose time has come.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "placement/earliest.h"
#include "placement/why_not.h"

/* Reading a candidate costs about as much as this many rows do. */
#define ROWS_PER_READ 16

typedef struct Chance
{
	int units; /* at most, until "next" */
	Instant next;
} Chance;

Span
search_first_window(const StartSearch *search)
{
	return (Span){search->within.start, duration_end(&search->duration, search->within.start)};
}

/* Any candidate may have a part to play in a request that scatters. */
static Chance
chance_of(const Candidates *candidates, const Candidate *candidate, Assumption assume)
{
	const Request *request = candidates->request;
	int most = request->apart ? 1 : request->replicas;
	int units;

	if (request_scatters(request))
		return (Chance){1, candidate_next_change(candidate)};
	units = candidates_count(candidates, candidate, candidate_headroom(candidate, assume), most);
	return (Chance){units, units < most ? candidate_next_change(candidate) : INSTANT_MAX};
}

/* Passes over the changes before which not even the unit's first part would fit. */
static Instant
first_opening(const Candidates *candidates, const Candidate *candidate, StartSearch *search, Instant from)
{
	const FitCheck *part = candidates->parts;
	StartSearch own = *search;
	Span found;
	bool opens;

	if (!can_ever_fit(candidates, candidate))
		return INSTANT_MAX;
	own.within.start = from;
	opens =
		earliest_in_timeline(key_timeline_create(candidate->kt->rule, part->view, part->dimensions, candidate->kt->key),
							 &part->demand,
							 &own,
							 &found);
	search->rows_left = own.rows_left;
	return opens ? found.start : INSTANT_MAX;
}

static void
read_again(Candidates *candidates, Candidate *candidate, StartSearch *search, Chance *chance)
{
	candidates_refresh(candidates, candidate);
	search->rows_left -= candidate->kt->timeline.entry_count + ROWS_PER_READ;
	*chance = chance_of(candidates, candidate, search->assume);
	if (chance->units == 0 && chance->next < search->within.end)
		chance->next = first_opening(candidates, candidate, search, chance->next);
}

/* Returns whether the candidates might now hold the request between them. */
static bool
read_those_due(Candidates *candidates, StartSearch *search, Chance *chances)
{
	int64 units = 0;

	for (int i = 0; i < candidates->count; i++)
	{
		if (chances[i].next <= candidates->span.start)
			read_again(candidates, &candidates->items[i], search, &chances[i]);
		units += chances[i].units;
	}
	return units >= candidates->request->replicas;
}

static bool
fits_now(Candidates *candidates, StartSearch *search, Chance *chances, Assignments *assignments)
{
	if (!read_those_due(candidates, search, chances))
		return false;
	for (int i = 0; i < candidates->count; i++)
		if (chances[i].units > 0 && !candidate_is_current(candidates, &candidates->items[i]))
			read_again(candidates, &candidates->items[i], search, &chances[i]);
	return assign(candidates, search->assume, assignments);
}

static Instant
next_chance(const Candidates *candidates, const Chance *chances)
{
	Instant next = INSTANT_MAX;

	for (int i = 0; i < candidates->count; i++)
		next = Min(next, chances[i].next);
	return next;
}

/* A window that starts later and ends sooner can hold more on every candidate. */
static Instant
next_start(const Candidates *candidates, const StartSearch *search, Chance *chances)
{
	Instant shortcut = duration_next_shortcut(&search->duration, candidates->span.start);

	for (int i = 0; i < candidates->count; i++)
		chances[i].next = Min(chances[i].next, shortcut);
	return candidates->span.end > search->within.end ? shortcut : next_chance(candidates, chances);
}

/* The first start at which the quotas might allow every replica to take what one would take on the candidate. */
static Instant
start_if_all_on(const Candidates *candidates, const Candidate *candidate, StartSearch *search, List **tried)
{
	Assignment *assigned = palloc(candidates->part_count * sizeof(Assignment));
	Takings *takings = palloc0(sizeof(Takings));
	Span span = candidates->span;

	if (!candidate_is_current(candidates, candidate) ||
		!candidates_place(candidates, candidate->kt, span, candidate_headroom(candidate, search->assume), assigned))
		return INSTANT_MAX;
	for (int i = 0; i < candidates->request->replicas; i++)
		for (const Assignment *part = assigned; part < assigned + candidates->part_count; part++)
			fit_add_takings(&candidates->fit, candidate->kt->key[0], part->demand, part->pins, takings);
	foreach_ptr (const Takings, other, *tried)
		if (takings_are_within(&candidates->fit, other, takings, span))
			return INSTANT_MAX;
	*tried = lappend(*tried, takings);
	return start_within_quotas(&candidates->fit, *takings, search, span.start);
}

/* What the request takes of a quota depends on the instances and GPUs that it gets, and others may be allowed sooner.
 */
static Instant
start_as_assigned(const Candidates *candidates, StartSearch *search, Chance *chances, const Assignments *assignments)
{
	const BookingSpec *spec = &candidates->fit.spec;
	Takings takings = assignments_takings(candidates, assignments);
	Instant start = candidates->span.start;
	Instant next = start_within_quotas(&candidates->fit, takings, search, start);
	List *tried = list_make1(&takings);

	if (next == start || !takes_beyond_demand(&(Holder){.demand = spec->demand, .exclusive = spec->exclusive}))
		return next;
	for (int i = 0; i < candidates->count; i++)
	{
		Instant sooner = start_if_all_on(candidates, &candidates->items[i], search, &tried);

		if (sooner > start)
			next = Min(next, sooner);
	}
	return Min(next, next_chance(candidates, chances));
}

/* Returns the candidates' start if the request fits there, and otherwise the next that is worth trying. */
static Instant
try_start(Candidates *candidates, StartSearch *search, Chance *chances, Assignments *assignments)
{
	const FitCheck *fit = &candidates->fit;
	Instant start = candidates->span.start;
	Instant allowed;

	if (candidates->span.end > search->within.end)
		return next_start(candidates, search, chances);
	allowed = start_within_quotas(fit, (Takings){request_total(candidates->request), NIL}, search, start);
	if (allowed != start)
		return allowed;
	if (!fits_now(candidates, search, chances, assignments))
		return next_start(candidates, search, chances);
	return start_as_assigned(candidates, search, chances, assignments);
}

bool
earliest_assignments(Candidates *candidates, StartSearch *search, Assignments *assignments)
{
	Chance *chances = palloc(candidates->count * sizeof(Chance));
	Instant start = search->within.start;

	for (int i = 0; i < candidates->count; i++)
		chances[i] = chance_of(candidates, &candidates->items[i], search->assume);
	while (start < search->within.end && search->rows_left >= 0)
	{
		CHECK_FOR_INTERRUPTS();
		candidates->span = (Span){start, duration_end(&search->duration, start)};
		start = try_start(candidates, search, chances, assignments);
		if (start == candidates->span.start)
			return true;
	}
	return false;
}
