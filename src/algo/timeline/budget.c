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

	if (amount == 0 || span_is_empty(span))
		return 0;
	if (!span_is_bounded(span) || amount_max(amount, -amount) > USAGE_ENDLESS / length)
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

Spending
spending_during(const Timeline *timeline, Span span, int dimension)
{
	Spending spending = {0};
	Sweep sweep = sweep_begin(timeline, span);

	while (sweep_next(&sweep))
	{
		const Amount *load = sweep.levels[dimension].load;

		spending.settled =
			saturate(spending.settled + usage_of(sweep_used(&sweep, dimension, ASSUME_SETTLED), sweep.span));
		spending.worst = saturate(spending.worst + usage_of(sweep_used(&sweep, dimension, ASSUME_WORST), sweep.span));
		spending.added = saturate(spending.added + usage_of(load[ROW_OWN_INSERT] - load[ROW_OWN_DELETE], sweep.span));
	}
	return spending;
}
