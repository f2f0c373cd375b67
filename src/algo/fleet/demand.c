/*
 * demand.c
 *	  What a booking that is not yet written would ask of a timeline.
 */
#include "algo/fleet/demand.h"

#include "algo/timeline/budget.h"

Ask
ask_create(Dimensions *dimensions, Resources demand, bool exclusive, Models models, int cards)
{
	Ask ask = {.demand = demand, .exclusive = exclusive, .cards = {.models = models}};
	ResourcesReader reader = resources_reader(demand);
	Quantity quantity;
	int room = 0;

	while (resources_next(&reader, &quantity))
	{
		if (quantity.amount == 0)
			continue;
		ask.holdings = env_reserve(dimensions->env, ask.holdings, ask.count, &room, sizeof(Holding));
		ask.holdings[ask.count++] =
			(Holding){quantity.amount, dimensions_intern(dimensions, CLASS_AMOUNT, quantity.name, quantity.length)};
	}
	if (exclusive || ask.count > 0)
	{
		ask.holdings = env_reserve(dimensions->env, ask.holdings, ask.count, &room, sizeof(Holding));
		ask.holdings[ask.count++] = (Holding){exclusive ? OCCUPANCY_WHOLE : OCCUPANCY_PART, DIMENSION_OCCUPANCY};
	}

	/* An exclusive booking gets its cards' memory however it is spread. */
	ask.card_status = card_request_split(
		&ask.cards, resources_amount(demand, "gpu"), exclusive ? 0 : resources_amount(demand, "gpu_mem"), cards);
	return ask;
}

int
ask_shortfall(const Ask *ask, const Room *room)
{
	for (int i = 0; i < ask->count; i++)
		if (ask->holdings[i].amount > room_free(room, ask->holdings[i].dimension))
			return ask->holdings[i].dimension;
	return NO_DIMENSION;
}

/* A window that overspends can be saved only by hanging out past the budget's end. */
static Instant
start_within_budget(const Timeline *timeline, const Entry *budget, const Holding *asked, Span span, Outlook outlook)
{
	Amount hours = entry_amount(timeline, budget, asked->dimension, -1);
	Spending spending;
	Usage left;

	if (hours < 0)
		return span.start;
	spending = spending_during(timeline, budget->span, asked->dimension);
	left = amount_max(usage_of_hours(hours) - (outlook == OUTLOOK_WORST ? spending.worst : spending.settled), 0);
	if (usage_of(asked->amount, span_intersect(span, budget->span)) <= left)
		return span.start;
	return instant_shift(budget->span.end, -(int64_t) amount_min(left / asked->amount, INT64_MAX));
}

Instant
ask_within_budgets(const Ask *ask, const Timeline *timeline, Span span, Outlook outlook)
{
	Instant start = span.start;

	for (int i = 0; i < timeline->entry_count; i++)
	{
		const Entry *budget = &timeline->entries[i];

		if (budget->role != ROLE_BUDGET || budget->standing == STANDING_REMOVED ||
			(budget->standing == STANDING_MAYBE && outlook != OUTLOOK_WORST) || !span_overlaps(budget->span, span))
			continue;
		for (int j = 0; j < ask->count; j++)
		{
			Instant allowed = start_within_budget(timeline, budget, &ask->holdings[j], span, outlook);

			start = allowed > start ? allowed : start;
		}
	}
	return start;
}
