/*
 * growth.c
 *	  Where the change of one row makes a timeline tighter.
 */
#include "algo/timeline/growth.h"

#include "algo/timeline/sweep.h"

void
growth_add(const Env *env, Growth *growth, Span span, int dimension)
{
	if (span_is_empty(span))
		return;
	growth->parts = env_reserve(env, growth->parts, growth->count, &growth->room, sizeof(GrowthPart));
	growth->parts[growth->count++] = (GrowthPart){span, dimension};
	growth->hull = span_hull(growth->hull, span);
}

bool
budget_is_tightened(const Timeline *timeline, const Entry *budget, const Holding *hours)
{
	if (budget->standing != STANDING_ADDED)
		return false;
	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *old = &timeline->entries[i];

		if (old->role == ROLE_BUDGET && old->standing == STANDING_REMOVED && span_contains(old->span, budget->span) &&
			entry_amount(timeline, old, hours->dimension, AMOUNT_UNLIMITED) <= hours->amount)
			return false;
	}
	return true;
}

static bool
was_closed_throughout(const Timeline *versions, Span span)
{
	for (const Entry *old = versions->entries; old < versions->entries + versions->entry_count; old++)
		if (old->role == ROLE_CLOSED_LIMIT && old->standing == STANDING_REMOVED && span_contains(old->span, span))
			return true;
	return false;
}

/* Adds what no sweep shows: budgets, and limits on dimensions that have no number yet. */
static void
add_unswept(const Timeline *versions, const Entry *entry, Span span, Growth *growth)
{
	const Holding *holdings = entry_holdings(versions, entry);

	if (entry->role == ROLE_CLOSED_LIMIT && entry->standing == STANDING_ADDED && !was_closed_throughout(versions, span))
		growth_add(versions->env, growth, span, EVERY_DIMENSION);
	for (int i = 0; entry->role == ROLE_BUDGET && i < entry->count; i++)
		if (budget_is_tightened(versions, entry, &holdings[i]))
			growth_add(versions->env, growth, span, holdings[i].dimension);
}

/*
 * A hold that is confirmed or prolonged grows everywhere: its room may be
 * resold the moment that the old version lapses.
 */
static bool
outlives_old_version(const Timeline *versions)
{
	Instant expires[STANDING_COUNT] = {[STANDING_ADDED] = INSTANT_MIN, [STANDING_REMOVED] = INSTANT_MAX};

	for (int i = 0; i < versions->entry_count; i++)
		expires[versions->entries[i].standing] = versions->entries[i].expires;
	return expires[STANDING_ADDED] > expires[STANDING_REMOVED];
}

Growth
growth_of(const Timeline *versions, Instant from)
{
	Span future = {from, INSTANT_MAX};
	Growth growth = {.hull = SPAN_NEVER};
	bool outlives = outlives_old_version(versions);
	Sweep sweep = sweep_begin(versions, future);

	while (sweep_next(&sweep))
	{
		for (int i = 0; i < sweep.dimension_count; i++)
			if (dimension_is_judged(versions->dimensions, i) &&
				(outlives ? sweep.levels[i].load[STANDING_ADDED] > 0 : sweep_tightened(&sweep, i)))
				growth_add(versions->env, &growth, sweep.span, i);
	}
	for (int i = 0; i < versions->entry_count; i++)
		add_unswept(versions, &versions->entries[i], span_intersect(versions->entries[i].span, future), &growth);
	return growth;
}

Growth
growth_everywhere(const Env *env, Span span)
{
	Growth growth = {.hull = SPAN_NEVER};

	growth_add(env, &growth, span, EVERY_DIMENSION);
	return growth;
}

Growth
growth_within(const Env *env, const Growth *growth, Span span)
{
	Growth within = {.hull = SPAN_NEVER};

	for (int i = 0; i < growth->count; i++)
		growth_add(env, &within, span_intersect(growth->parts[i].span, span), growth->parts[i].dimension);
	return within;
}

bool
timeline_gains_load(const Timeline *timeline, Span span)
{
	Sweep sweep = sweep_begin(timeline, span);

	while (sweep_next(&sweep))
		for (int i = 0; i < sweep.dimension_count; i++)
			if (level_gains_load(&sweep.levels[i]))
				return true;
	return false;
}
