/*
 * card_memory.c
 *	  The memory that goes with a share of a card, whatever its pins say.
 */
#include "core/card_memory.h"

/* The card whose share each dimension is, or NULL. */
static const Card **
cards_by_dimension(const Timeline *timeline, const Cards *cards)
{
	const Card **card_of = env_zalloc(timeline->env, timeline->dimensions->count, sizeof(Card *));

	for (int i = 0; i < cards->count; i++)
		card_of[cards->items[i].share_dimension] = &cards->items[i];
	return card_of;
}

/* An entry's holdings lie together, so it can gain one only at the end of them all. */
static void
append_holding(Timeline *timeline, Entry *entry, Holding holding)
{
	Holding *holdings = env_reserve_more(timeline->env,
										 timeline->holdings,
										 timeline->holding_count,
										 entry->count + 1,
										 &timeline->holding_room,
										 sizeof(Holding));

	if (entry->first + entry->count != timeline->holding_count)
	{
		memcpy(holdings + timeline->holding_count, holdings + entry->first, entry->count * sizeof(Holding));
		entry->first = timeline->holding_count;
		timeline->holding_count += entry->count;
	}
	holdings[timeline->holding_count++] = holding;
	timeline->holdings = holdings;
	entry->count++;
}

static void
hold_more(Timeline *timeline, Entry *entry, int dimension, Amount more)
{
	for (int i = entry->first; i < entry->first + entry->count; i++)
	{
		if (timeline->holdings[i].dimension == dimension)
		{
			timeline->holdings[i].amount += more;
			return;
		}
	}
	append_holding(timeline, entry, (Holding){more, dimension});
}

/* An exclusive booking gets its cards' memory however it is spread. */
static Amount
memory_asked(const Timeline *timeline, const Entry *entry)
{
	if (entry_amount(timeline, entry, DIMENSION_OCCUPANCY, 0) == OCCUPANCY_WHOLE)
		return 0;
	return entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0);
}

static Amount
even_part(const Timeline *timeline, const Entry *entry, const Card **card_of, Amount memory)
{
	const Holding *holdings = entry_holdings(timeline, entry);
	int count = 0;

	for (int i = 0; i < entry->count; i++)
		count += card_of[holdings[i].dimension] != NULL && holdings[i].amount > 0;
	return (memory + count - 1) / amount_max(count, 1);
}

/* What the share at that place among the entry's holdings lacks.  A card's two pins are neighbours. */
static Amount
memory_lacking(const Timeline *timeline, const Entry *entry, const Card **card_of, int place)
{
	const Holding *share = &entry_holdings(timeline, entry)[place];
	const Card *card = card_of[share->dimension];
	Amount pinned = place + 1 < entry->count && share[1].dimension == card->memory_dimension ? share[1].amount : 0;
	CardRequest request = {.share = share->amount};
	Amount asked;

	if (pinned >= card->memory)
		return 0;
	asked = memory_asked(timeline, entry);
	if (asked > 0)
		request.memory = pinned > 0 ? pinned : even_part(timeline, entry, card_of, asked);
	return card_charge(card, &request).memory - pinned;
}

/* What the entry is shown to use beyond its gpu_mem. */
static void
recount_unasked(Timeline *timeline, Entry *entry, const Card **card_of)
{
	const Holding *holdings = entry_holdings(timeline, entry);
	Amount unasked = -entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0);

	for (int i = 0; i < entry->count; i++)
	{
		const Card *card = card_of[holdings[i].dimension];

		if (card != NULL)
			unasked += entry_amount(timeline, entry, card->memory_dimension, 0);
	}
	unasked -= entry_amount(timeline, entry, DIMENSION_UNASKED_GPU_MEM, 0);
	if (unasked > 0)
		hold_more(timeline, entry, DIMENSION_UNASKED_GPU_MEM, unasked);
}

static bool
charge_entry(Timeline *timeline, Entry *entry, const Card **card_of)
{
	bool raised = false;

	for (int i = 0, count = entry->count; i < count; i++)
	{
		const Holding *holding = &entry_holdings(timeline, entry)[i];
		const Card *card = card_of[holding->dimension];
		Amount lacking = card != NULL && holding->amount > 0 ? memory_lacking(timeline, entry, card_of, i) : 0;

		if (lacking <= 0)
			continue;
		timeline->env->check_cancel();
		hold_more(timeline, entry, card->memory_dimension, lacking);
		raised = true;
	}
	if (raised)
		recount_unasked(timeline, entry, card_of);
	return raised;
}

bool
timeline_charge_memory(Timeline *timeline, const Cards *cards)
{
	const Card **card_of = cards_by_dimension(timeline, cards);
	bool raised = false;

	for (int i = 0; i < timeline->entry_count; i++)
		if (timeline->entries[i].role == ROLE_LOAD)
			raised |= charge_entry(timeline, &timeline->entries[i], card_of);
	env_release(timeline->env, card_of);
	return raised;
}

Growth
growth_with_memory(const Env *env, const Growth *growth, const Cards *cards)
{
	Growth wider = *growth;

	wider.room = 2 * growth->count;
	wider.parts = env_alloc(env, wider.room, sizeof(GrowthPart));
	memcpy(wider.parts, growth->parts, growth->count * sizeof(GrowthPart));
	for (const GrowthPart *part = growth->parts; part < growth->parts + growth->count; part++)
	{
		env->check_cancel();
		for (const Card *card = cards->items; card < cards->items + cards->count; card++)
			if (card->share_dimension == part->dimension && card->memory != MEMORY_UNKNOWN)
				wider.parts[wider.count++] = (GrowthPart){part->span, card->memory_dimension};
	}
	return wider;
}
