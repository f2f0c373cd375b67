/*
 * timeline.c
 *	  Building a timeline, and looking at its entries.
 */
#include "core/timeline.h"

bool
timeline_hold_all(Timeline *timeline, DimensionClass class, Resources resources)
{
	ResourcesReader reader = resources_reader(resources);
	Quantity quantity;
	int dimension = NO_DIMENSION;
	bool positive = false;

	while (resources_next(&reader, &quantity))
	{
		dimension = dimensions_follow(timeline->dimensions, class, dimension, &quantity);
		timeline_hold(timeline, dimension, quantity.amount);
		positive |= quantity.amount > 0;
	}
	return positive;
}

Amount
entry_amount(const Timeline *timeline, const Entry *entry, int dimension, Amount absent)
{
	const Holding *holdings = entry_holdings(timeline, entry);

	for (int i = 0; i < entry->count; i++)
		if (holdings[i].dimension == dimension)
			return holdings[i].amount;
	return absent;
}

/* The larger of two amounts is their sum less the smaller, so a negative entry does it. */
void
timeline_pair(Timeline *timeline, int one, int other)
{
	Entry a = timeline->entries[one];
	Entry b = timeline->entries[other];

	if (!span_overlaps(a.span, b.span))
		return;
	timeline_add(timeline, ROLE_LOAD, STANDING_MAYBE, span_intersect(a.span, b.span));
	for (int i = 0; i < a.count; i++)
	{
		Holding holding = timeline->holdings[a.first + i];

		timeline_hold(
			timeline, holding.dimension, -amount_min(holding.amount, entry_amount(timeline, &b, holding.dimension, 0)));
	}
}

static bool
bears_on(const Timeline *timeline, const Entry *entry, int dimension)
{
	if (entry->role == ROLE_CLOSED_LIMIT)
		return true;
	if (entry->role == ROLE_LOAD || entry->role == ROLE_SUPPLY)
		return entry_amount(timeline, entry, dimension, 0) > 0;
	return entry_amount(timeline, entry, dimension, -1) >= 0;
}

Writer
timeline_writer(const Timeline *timeline, Span span, int dimension)
{
	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		if (entry->writer != NO_WRITER && span_overlaps(entry->span, span) && bears_on(timeline, entry, dimension))
			return entry->writer;
	}
	return NO_WRITER;
}

bool *
timeline_named(const Timeline *timeline, Role role, Span span)
{
	bool *named = env_zalloc(timeline->env, timeline->dimensions->count, sizeof(bool));

	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *entry = &timeline->entries[i];

		if (entry->role != role || entry->standing == STANDING_REMOVED || !span_overlaps(entry->span, span))
			continue;
		for (int j = 0; j < entry->count; j++)
			named[timeline->holdings[entry->first + j].dimension] = true;
	}
	return named;
}
