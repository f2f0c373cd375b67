/*
 * budget.c
 *	  Load summed over time, for budgets of dimension-hours.
 */
#include "algo/timeline/budget.h"

#include "algo/timeline/sweep.h"

static Usage
saturate(Usage usage)
{
	return amount_max(amount_min(usage, USAGE_ENDLESS), -USAGE_ENDLESS);
}

Usage
usage_of(Amount amount, Span span)
{
	Amount length = (Amount) span.end - span.start;
	Amount size = amount_max(amount, -amount);

	if (amount == 0 || span_is_empty(span))
		return 0;

	/* Dividing is slow, and the product of two narrow numbers is safe. */
	if (!span_is_bounded(span) || (size >> 60 != 0 && size > USAGE_ENDLESS / length))
		return amount > 0 ? USAGE_ENDLESS : -USAGE_ENDLESS;
	return amount * length;
}

Usage
usage_of_hours(Amount hours)
{
	return amount_min(usage_of(hours, (Span){0, MICROSECONDS_PER_HOUR}), USAGE_ENDLESS - 1);
}

Amount
usage_in_hours(Usage usage)
{
	return usage >= USAGE_ENDLESS ? AMOUNT_UNLIMITED : (usage + MICROSECONDS_PER_HOUR - 1) / MICROSECONDS_PER_HOUR;
}

/* These can cancel each other, even if they are endless, so they are summed instant by instant. */
static void
add_changes(const Timeline *changes, Span span, Spending *spending)
{
	Sweep sweep = sweep_begin(changes, span);

	while (sweep_next(&sweep))
	{
		const Amount *load = sweep.levels->load;

		spending->worst = saturate(spending->worst + usage_of(load[ROW_IN_FLIGHT], sweep.span));
		spending->added = saturate(spending->added + usage_of(load[ROW_OWN_INSERT] - load[ROW_OWN_DELETE], sweep.span));
	}
	sweep_end(&sweep);
}

Spending
spending_during(const Timeline *timeline, Span span, int dimension)
{
	Timeline changes = timeline_empty(timeline->alloc, timeline->dimensions, BOUNDED_BY_SUPPLY);
	Spending spending = {0};

	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
	{
		Span part = span_intersect(entry->span, span);
		Amount amount =
			entry->role != ROLE_LOAD || span_is_empty(part) ? 0 : entry_amount(timeline, entry, dimension, 0);

		if (amount != 0 && (entry->row_state == ROW_COMMITTED || entry->row_state == ROW_OWN_INSERT))
			spending.settled = saturate(spending.settled + usage_of(amount, part));
		if (amount != 0 && entry->row_state != ROW_COMMITTED)
		{
			timeline_add(&changes, ROLE_LOAD, entry->row_state, part);
			timeline_hold(&changes, 0, amount);
		}
	}
	spending.worst = spending.settled;
	if (changes.entry_count > 0)
		add_changes(&changes, span, &spending);
	return spending;
}
