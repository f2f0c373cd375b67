/*
 * growth.c
 *	  Where the change of one row makes a timeline tighter.
 */
#include "algo/timeline/growth.h"

#include "algo/timeline/sweep.h"

#define FEW_HOLDINGS 16

void
growth_add(const Allocator *alloc, Growth *growth, Span span, int dimension)
{
	if (span_is_empty(span))
		return;
	growth->parts = array_reserve(alloc, growth->parts, growth->count, &growth->allocated, sizeof(GrowthPart));
	growth->parts[growth->count++] = (GrowthPart){span, dimension};
	growth->hull = span_hull(growth->hull, span);
}

bool
budget_is_tightened(const Timeline *timeline, const Entry *budget, const Holding *hours)
{
	if (budget->row_state != ROW_OWN_INSERT)
		return false;
	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *old = &timeline->entries[i];

		if (old->role == ROLE_BUDGET && old->row_state == ROW_OWN_DELETE && span_contains(old->span, budget->span) &&
			entry_amount(timeline, old, hours->dimension, AMOUNT_UNLIMITED) <= hours->amount)
			return false;
	}
	return true;
}

static bool
was_closed_throughout(const Timeline *versions, Span span)
{
	for (const Entry *old = versions->entries; old < versions->entries + versions->entry_count; old++)
		if (old->role == ROLE_CLOSED_LIMIT && old->row_state == ROW_OWN_DELETE && span_contains(old->span, span))
			return true;
	return false;
}

/* Adds what no sweep shows: budgets, and limits on dimensions that have no number yet. */
static void
add_unswept(const Timeline *versions, const Entry *entry, Span span, Growth *growth)
{
	const Holding *holdings = entry_holdings(versions, entry);

	if (entry->role == ROLE_CLOSED_LIMIT && entry->row_state == ROW_OWN_INSERT &&
		!was_closed_throughout(versions, span))
		growth_add(versions->alloc, growth, span, EVERY_DIMENSION);
	for (int i = 0; entry->role == ROLE_BUDGET && i < entry->count; i++)
		if (budget_is_tightened(versions, entry, &holdings[i]))
			growth_add(versions->alloc, growth, span, holdings[i].dimension);
}

/*
 * A hold that is confirmed or prolonged grows everywhere: its room may be
 * resold the moment that the old version lapses.
 */
static bool
outlives_old_version(const Timeline *versions)
{
	Instant expires[ROW_STATES] = {[ROW_OWN_INSERT] = INSTANT_MIN, [ROW_OWN_DELETE] = INSTANT_MAX};

	for (int i = 0; i < versions->entry_count; i++)
		expires[versions->entries[i].row_state] = versions->entries[i].expires;
	return expires[ROW_OWN_INSERT] > expires[ROW_OWN_DELETE];
}

static bool
is_new_load_alone(const Timeline *versions)
{
	return versions->entry_count == 1 && versions->entries->role == ROLE_LOAD &&
		   versions->entries->row_state == ROW_OWN_INSERT && !versions->lacks_baseline && versions->failures == NULL;
}

/* What a sweep would find for an INSERT, and in its order. */
static Growth
growth_of_new_load(const Timeline *versions, Span future)
{
	const Entry *load = versions->entries;
	Growth growth = {.hull = SPAN_NEVER};

	for (int i = 0; i < versions->dimensions->count; i++)
		if (dimension_is_judged(versions->dimensions, i) && entry_amount(versions, load, i, 0) > 0)
			growth_add(versions->alloc, &growth, span_intersect(load->span, future), i);
	return growth;
}

static Growth
growth_by_sweep(const Timeline *versions, Span future)
{
	Growth growth = {.hull = SPAN_NEVER};
	bool outlives = outlives_old_version(versions);
	Sweep sweep = sweep_begin(versions, future);

	while (sweep_next(&sweep))
	{
		for (int i = 0; i < sweep.dimension_count; i++)
			if (dimension_is_judged(versions->dimensions, i) &&
				(outlives ? sweep.levels[i].load[ROW_OWN_INSERT] > 0 : sweep_tightened(&sweep, i)))
				growth_add(versions->alloc, &growth, sweep.span, i);
	}
	for (int i = 0; i < versions->entry_count; i++)
		add_unswept(versions, &versions->entries[i], span_intersect(versions->entries[i].span, future), &growth);
	return growth;
}

Growth
growth_of(const Timeline *versions, Instant from)
{
	Span future = {from, INSTANT_MAX};

	/* With many dimensions, looking each up in the entry would take longer than the sweep. */
	if (is_new_load_alone(versions) && versions->entries->count <= FEW_HOLDINGS)
		return growth_of_new_load(versions, future);
	return growth_by_sweep(versions, future);
}

Growth
growth_everywhere(const Allocator *alloc, Span span)
{
	Growth growth = {.hull = SPAN_NEVER};

	growth_add(alloc, &growth, span, EVERY_DIMENSION);
	return growth;
}

Growth
growth_within(const Allocator *alloc, const Growth *growth, Span span)
{
	Growth within = {.hull = SPAN_NEVER};

	for (int i = 0; i < growth->count; i++)
		growth_add(alloc, &within, span_intersect(growth->parts[i].span, span), growth->parts[i].dimension);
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
