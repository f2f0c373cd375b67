/*
 * demand.c
 *	  What a booking that is not yet written would ask of a timeline.
 */
#include "algo/fleet/demand.h"

#include "algo/timeline/budget.h"

Demand
demand_create(Dimensions *dimensions, Resources amounts, bool exclusive, Models models, int gpus)
{
	Demand demand = {.amounts = amounts, .exclusive = exclusive, .gpus = {.models = models}};
	ResourcesReader reader = resources_reader(amounts);
	Quantity quantity;
	int allocated = 0;

	while (resources_next(&reader, &quantity))
	{
		if (quantity.amount == 0)
			continue;
		demand.holdings = array_reserve(dimensions->alloc, demand.holdings, demand.count, &allocated, sizeof(Holding));
		demand.holdings[demand.count++] =
			(Holding){quantity.amount, dimensions_intern(dimensions, CLASS_AMOUNT, quantity.name, quantity.length)};
	}
	if (exclusive || demand.count > 0)
	{
		demand.holdings = array_reserve(dimensions->alloc, demand.holdings, demand.count, &allocated, sizeof(Holding));
		demand.holdings[demand.count++] = (Holding){exclusive ? OCCUPANCY_WHOLE : OCCUPANCY_PART, DIMENSION_OCCUPANCY};
	}

	/* An exclusive booking gets its GPUs' memory however it is spread. */
	demand.gpu_status = gpu_request_split(
		&demand.gpus, resources_amount(amounts, "gpu"), exclusive ? 0 : resources_amount(amounts, "gpu_mem"), gpus);
	return demand;
}

int
demand_shortfall(const Demand *demand, const Headroom *room)
{
	for (int i = 0; i < demand->count; i++)
		if (demand->holdings[i].amount > headroom_free(room, demand->holdings[i].dimension))
			return demand->holdings[i].dimension;
	return NO_DIMENSION;
}

/* A window that overspends can be saved only by hanging out past the end of the time that is paid for. */
static Instant
start_within_budget(const Timeline *timeline, const Entry *budget, const Holding *asked, Span paid, Span span,
					Assumption assume)
{
	Amount hours = entry_amount(timeline, budget, asked->dimension, -1);
	Spending spending;
	Usage left;

	if (hours < 0)
		return span.start;
	spending = spending_during(timeline, budget->span, asked->dimension);
	left = amount_max(usage_of_hours(hours) - (assume == ASSUME_WORST ? spending.worst : spending.settled), 0);
	if (usage_of(asked->amount, span_intersect(span, paid)) <= left)
		return span.start;
	return instant_shift(paid.end, -(int64_t) amount_min(left / asked->amount, INT64_MAX));
}

Instant
demand_within_budgets(const Demand *demand, const Span *charged, const Timeline *timeline, Span span, Assumption assume)
{
	Instant start = span.start;

	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *budget = &timeline->entries[i];

		if (budget->role != ROLE_BUDGET || budget->row_state == ROW_OWN_DELETE ||
			(budget->row_state == ROW_IN_FLIGHT && assume != ASSUME_WORST) || !span_overlaps(budget->span, span))
			continue;
		for (int j = 0; j < demand->count; j++)
		{
			Span paid = span_intersect(budget->span, charged[j]);
			Instant allowed = start_within_budget(timeline, budget, &demand->holdings[j], paid, span, assume);

			start = allowed > start ? allowed : start;
		}
	}
	return start;
}
