/*
 * memory.c
 *	  The memory that a load takes on its cards, whatever its pins say.
 */
#include "algo/gpu/memory.h"

/* In a row's growth, it stands for the memory of whichever cards the row holds. */
#define MEMORY_BEYOND_PINS "gpu/pinned/mem"

/* What a load's pins hold of one card. */
typedef struct CardHolding
{
	const Card *card;
	Amount share;
	Amount memory;
} CardHolding;

/* The card whose share or memory each dimension is, or NULL. */
static const Card **
cards_by_dimension(const Timeline *timeline, const Cards *cards)
{
	const Card **card_of = env_zalloc(timeline->env, timeline->dimensions->count, sizeof(Card *));

	for (const Card *card = cards->items; card < cards->items + cards->count; card++)
	{
		card_of[card->share_dimension] = card;
		if (card->memory_dimension != NO_DIMENSION)
			card_of[card->memory_dimension] = card;
	}
	return card_of;
}

Amount
entry_memory_asked(const Timeline *timeline, const Entry *entry)
{
	if (entry_amount(timeline, entry, DIMENSION_OCCUPANCY, 0) == OCCUPANCY_WHOLE)
		return 0;
	return entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0);
}

/* A card's two pins are neighbours.  Returns the number of cards. */
static int
list_cards_held(const Timeline *timeline, const Entry *entry, const Card **card_of, CardHolding *held)
{
	const Holding *holdings = entry_holdings(timeline, entry);
	int count = 0;

	for (int i = 0; i < entry->count; i++)
	{
		const Card *card = card_of[holdings[i].dimension];

		if (card == NULL || holdings[i].amount <= 0)
			continue;
		if (count == 0 || held[count - 1].card != card)
			held[count++] = (CardHolding){card, 0, 0};
		if (holdings[i].dimension == card->share_dimension)
			held[count - 1].share = holdings[i].amount;
		else
			held[count - 1].memory = holdings[i].amount;
	}
	return count;
}

static Amount
part_of(Amount amount, int count)
{
	return count == 0 || amount <= 0 ? 0 : (amount + count - 1) / count;
}

/* What each card with a pin of memory must add to it, if the others each answer for an even part. */
static Amount
missing_part(const CardHolding *held, int count, Amount asked)
{
	Amount missing = asked;
	int pinned = 0;

	for (int i = 0; i < count; i++)
	{
		missing -= held[i].memory > 0 ? held[i].memory : part_of(asked, count);
		pinned += held[i].memory > 0;
	}
	return part_of(missing, pinned);
}

typedef struct Charging
{
	Timeline *timeline;
	const Cards *cards;
	int *beyond_share; /* by card; NULL until one is needed */
	bool raised;
} Charging;

/* It has the name of the card's share, in another class. */
static int
beyond_share_dimension(Charging *charging, const Card *card)
{
	char name[PIN_NAME_SIZE];
	int length = pin_name((Pin){PIN_CARD, card->ordinal}, name);

	if (charging->beyond_share == NULL)
	{
		charging->beyond_share = env_alloc(charging->timeline->env, charging->cards->count, sizeof(int));
		for (int i = 0; i < charging->cards->count; i++)
			charging->beyond_share[i] = NO_DIMENSION;
	}
	return charging->beyond_share[card - charging->cards->items] =
			   dimensions_intern(charging->timeline->dimensions, CLASS_INTERNAL, name, length);
}

static void
hold_at_least(Timeline *timeline, Entry *entry, int dimension, Amount amount)
{
	Amount more = amount - entry_amount(timeline, entry, dimension, 0);

	if (more > 0)
		entry_hold_more(timeline, entry, dimension, more);
}

static void
charge_card(Charging *charging, Entry *entry, const CardHolding *held, Amount memory)
{
	Amount whole = held->card->memory;

	if (memory > held->memory)
	{
		charging->timeline->env->check_cancel();
		entry_hold_more(charging->timeline, entry, held->card->memory_dimension, memory - held->memory);
		charging->raised = true;
	}
	if (whole > 0 && held->share < AMOUNT_ONE && memory * AMOUNT_ONE > whole * held->share)
		hold_at_least(charging->timeline,
					  entry,
					  beyond_share_dimension(charging, held->card),
					  amount_min((memory * AMOUNT_ONE + whole - 1) / whole, AMOUNT_ONE) - held->share);
}

static void
charge_entry(Charging *charging, Entry *entry, const CardHolding *held, int count)
{
	Timeline *timeline = charging->timeline;
	Amount asked = entry_memory_asked(timeline, entry);
	Amount missing = asked == 0 ? 0 : missing_part(held, count, asked);
	Amount total = 0;

	for (int i = 0; i < count; i++)
	{
		CardRequest request = {.share = held[i].share};
		Amount memory;

		if (asked > 0)
			request.memory = held[i].memory > 0 ? held[i].memory + missing : part_of(asked, count);
		else if (held[i].memory >= held[i].card->memory)
			request.memory = held[i].memory;
		memory = amount_max(card_charge(held[i].card, &request).memory, held[i].memory);
		charge_card(charging, entry, &held[i], memory);
		total += memory;
	}
	hold_at_least(
		timeline, entry, DIMENSION_UNASKED_GPU_MEM, total - entry_amount(timeline, entry, DIMENSION_GPU_MEM, 0));
}

/* An oversold card's memory can run out before its share does. */
static void
list_shown_cards(const Charging *charging)
{
	Timeline *timeline = charging->timeline;
	ShownCard *shown = NULL;
	int room = 0;

	timeline->shown_card_count = 0;
	for (int i = 0; i < charging->cards->count; i++)
	{
		const Card *card = &charging->cards->items[i];
		int beyond = charging->beyond_share == NULL ? NO_DIMENSION : charging->beyond_share[i];

		if (card->memory <= 0 || (beyond == NO_DIMENSION && card->share <= AMOUNT_ONE))
			continue;
		shown = env_reserve(timeline->env, shown, timeline->shown_card_count, &room, sizeof(ShownCard));
		shown[timeline->shown_card_count++] = (ShownCard){
			card->share_dimension, card->memory_dimension, beyond, card->share, card->memory, card->healthy};
	}
	timeline->shown_cards = shown;
}

bool
timeline_charge_memory(Timeline *timeline, const Cards *cards)
{
	const Card **card_of = cards_by_dimension(timeline, cards);
	CardHolding *held = env_alloc(timeline->env, 2 * cards->count, sizeof(CardHolding));
	Charging charging = {timeline, cards, NULL, false};

	for (int i = 0; i < timeline->entry_count; i++)
	{
		Entry *entry = &timeline->entries[i];
		int count = entry->role == ROLE_LOAD ? list_cards_held(timeline, entry, card_of, held) : 0;

		if (count > 0)
			charge_entry(&charging, entry, held, count);
	}
	list_shown_cards(&charging);
	env_release(timeline->env, held);
	env_release(timeline->env, card_of);
	return charging.raised;
}

Amount
entry_gpu_beyond_share(const Timeline *timeline, const Entry *entry)
{
	Amount beyond = 0;

	for (int i = 0; i < timeline->shown_card_count; i++)
		beyond += entry_amount(timeline, entry, timeline->shown_cards[i].beyond_share, 0);
	return beyond;
}

static int
beyond_pins(Dimensions *dimensions)
{
	return dimensions_intern(dimensions, CLASS_PIN, MEMORY_BEYOND_PINS, (int) strlen(MEMORY_BEYOND_PINS));
}

/* Has the one a pin of a card that the other has not, or has more or less of? */
static bool
has_other_card_pin(const Timeline *versions, const Entry *one, const Entry *other)
{
	const Holding *holdings = entry_holdings(versions, one);

	for (int i = 0; i < one->count; i++)
		if (dimension_is_of_card(versions->dimensions, holdings[i].dimension) &&
			holdings[i].amount != entry_amount(versions, other, holdings[i].dimension, 0))
			return true;
	return false;
}

/* Less of either can cost a card more: the same gpu_mem on fewer cards, or a share's part in place of a small gpu_mem.
 */
void
growth_add_changed_memory(const Timeline *versions, Growth *growth)
{
	const Entry *new = &versions->entries[0];
	const Entry *old = &versions->entries[1];

	if (entry_memory_asked(versions, new) == 0 && entry_amount(versions, new, DIMENSION_GPU, 0) == 0)
		return;
	if (entry_memory_asked(versions, new) != entry_memory_asked(versions, old) ||
		has_other_card_pin(versions, new, old) || has_other_card_pin(versions, old, new))
		growth_add(versions->env, growth, new->span, beyond_pins(versions->dimensions));
}

/* Nothing is placed on a failed card, so only pins can put the row there. */
static bool
may_be_on(const Timeline *versions, const Card *card)
{
	return card->healthy || entry_amount(versions, &versions->entries[0], card->share_dimension, 0) > 0 ||
		   entry_amount(versions, &versions->entries[0], card->memory_dimension, 0) > 0;
}

Growth
growth_with_memory(const Timeline *versions, const Growth *growth, const Cards *cards)
{
	Dimensions *dimensions = versions->dimensions;
	const Env *env = dimensions->env;
	Growth wider = growth_within(env, growth, SPAN_ALWAYS);
	int beyond = beyond_pins(dimensions);

	for (const GrowthPart *part = growth->parts; part < growth->parts + growth->count; part++)
	{
		env->check_cancel();
		for (const Card *card = cards->items; card < cards->items + cards->count; card++)
			if ((part->dimension == card->share_dimension ||
				 (part->dimension == beyond && may_be_on(versions, card))) &&
				card->memory != MEMORY_UNKNOWN)
				growth_add(env, &wider, part->span, card->memory_dimension);
	}
	return wider;
}
