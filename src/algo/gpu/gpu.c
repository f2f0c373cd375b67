/*
 * gpu.c
 *	  Choosing the GPUs of one instance.
 *
 * The fullest card that fits is taken first, which leaves whole cards whole.
 */
#include "algo/gpu/gpu.h"

#include <limits.h>
#include <stdlib.h>

#define UNSUITABLE (-1)
#define MODELS_PER_CANCEL_CHECK 64

/* A card, with what it is sorted by. */
typedef struct Option
{
	const Card *card;
	int tier;
	Amount first;
	Amount second;
} Option;

CardStatus
card_request_split(CardRequest *request, Amount gpu, Amount gpu_mem, int cards)
{
	Amount count = cards > 0 ? cards : amount_max(gpu / AMOUNT_ONE, 1);

	request->count = 0;
	if (gpu == 0 && gpu_mem == 0)
		return CARDS_OK;
	if (count > MAX_CARDS_ASKED)
		return CARDS_TOO_MANY;
	if (gpu > count * AMOUNT_ONE)
		return cards > 0 ? CARDS_UNEVEN : CARDS_NOT_WHOLE;
	if (gpu % count != 0)
		return CARDS_UNEVEN;
	request->count = (int) count;
	request->share = gpu / count;
	request->memory = (gpu_mem + count - 1) / count;
	return CARDS_OK;
}

void
cards_measure(Cards *cards, const Room *room)
{
	for (Card *card = cards->items; card != NULL && card < cards->items + cards->count; card++)
	{
		card->free_share = room_free(room, card->share_dimension);
		card->free_memory = room_free(room, card->memory_dimension);
	}
}

CardPick
card_charge(const Card *card, const CardRequest *request)
{
	CardPick pick = {card->ordinal, request->share, request->memory};

	if (card->memory == MEMORY_UNKNOWN)
		pick.memory = MEMORY_UNKNOWN;
	else if (request->share >= AMOUNT_ONE)
		pick.memory = amount_max(card->memory, request->memory);
	else if (request->memory == 0)
		pick.memory = card->memory / AMOUNT_ONE * request->share / AMOUNT_ONE * AMOUNT_ONE;
	return pick;
}

int
card_model_rank(const Card *card, const Models *models)
{
	if (models->count == 0)
		return 0;
	for (int i = 0; card->model != NULL && i < models->count; i++)
	{
		if (strcmp(card->model, models->names[i]) == 0)
			return i;
		if ((i + 1) % MODELS_PER_CANCEL_CHECK == 0)
			models->env->check_cancel();
	}
	return UNSUITABLE;
}

bool
cards_have_model(const Cards *cards, const Models *models)
{
	for (int i = 0; i < cards->count; i++)
		if (cards->items[i].healthy && card_model_rank(&cards->items[i], models) != UNSUITABLE)
			return true;
	return false;
}

/* Memory alone, on a card whose memory is unknown. */
static bool
pins_nothing(CardPick pick)
{
	return pick.share == 0 && pick.memory == MEMORY_UNKNOWN;
}

bool
card_fits(const Card *card, const CardRequest *request)
{
	CardPick charge = card_charge(card, request);

	if (pins_nothing(charge) && card->free_share <= 0)
		return false;
	return card->healthy && (charge.share == 0 || charge.share <= card->free_share) &&
		   (charge.memory <= 0 || charge.memory <= card->free_memory) &&
		   card_model_rank(card, &request->models) != UNSUITABLE;
}

bool
card_is_kept(const Card *card, const CardRequest *request)
{
	return request->keep.size > 0 && (pins_amount(request->keep, (Pin){PIN_CARD, card->ordinal}) > 0 ||
									  pins_amount(request->keep, (Pin){PIN_CARD_MEMORY, card->ordinal}) > 0);
}

static int
compare_options(const void *a, const void *b)
{
	const Option *one = a;
	const Option *other = b;

	if (one->tier != other->tier)
		return one->tier < other->tier ? -1 : 1;
	if (one->first != other->first)
		return one->first < other->first ? -1 : 1;
	if (one->second != other->second)
		return one->second < other->second ? -1 : 1;
	return one->card->ordinal < other->card->ordinal ? -1 : 1;
}

/* Kept cards, then those that fit by model and fullest first, then the others emptiest first. */
static Option
rank_card(const Card *card, const CardRequest *request)
{
	bool fits = card_fits(card, request);
	bool kept = card_is_kept(card, request);

	if (kept && (fits || request->must_keep))
		return (Option){card, fits ? -2 : -1, card->free_share, card->free_memory};
	if (fits)
		return (Option){card, card_model_rank(card, &request->models), card->free_share, card->free_memory};
	return (Option){card, card->healthy ? INT_MAX - 1 : INT_MAX, -card->free_share, -card->free_memory};
}

/* The suitable cards, best first.  Returns their number. */
static int
rank_cards(const Env *env, const Cards *cards, const CardRequest *request, Option **options)
{
	int suitable = 0;

	*options = env_alloc(env, cards->count, sizeof(Option));
	for (int i = 0; i < cards->count; i++)
		if (card_model_rank(&cards->items[i], &request->models) != UNSUITABLE)
			(*options)[suitable++] = rank_card(&cards->items[i], request);
	qsort(*options, suitable, sizeof(Option), compare_options);
	return suitable;
}

CardPick *
cards_choose(const Env *env, const Cards *cards, const CardRequest *request)
{
	Option *options;
	CardPick *picks;
	int suitable = rank_cards(env, cards, request, &options);
	int fitting = 0;

	while (fitting < suitable && fitting < request->count && card_fits(options[fitting].card, request))
		fitting++;
	picks = fitting < request->count ? NULL : env_alloc(env, request->count, sizeof(CardPick));
	for (int i = 0; picks != NULL && i < request->count; i++)
		picks[i] = card_charge(options[i].card, request);
	env_release(env, options);
	return picks;
}

static bool
has_ordinal(const Cards *cards, int ordinal)
{
	for (int i = 0; i < cards->count; i++)
		if (cards->items[i].ordinal == ordinal)
			return true;
	return false;
}

/* The guard can refuse only what is pinned. */
static CardPick
nearest_charge(const Card *card, const CardRequest *request)
{
	CardPick pick = card_charge(card, request);

	if (pins_nothing(pick) && !card_fits(card, request))
		pick.memory = request->memory;
	return pick;
}

CardPick *
cards_nearest(const Env *env, const Cards *cards, const CardRequest *request)
{
	Option *options;
	int suitable = rank_cards(env, cards, request, &options);
	CardPick *picks = env_alloc(env, request->count, sizeof(CardPick));
	int missing = cards->count;

	for (int i = 0; i < request->count; i++)
	{
		if (i < suitable)
		{
			picks[i] = nearest_charge(options[i].card, request);
			continue;
		}
		while (has_ordinal(cards, missing))
			missing++;
		picks[i] = (CardPick){missing++, request->share, request->memory};
	}
	return picks;
}

Resources
cards_pins(const Env *env, const CardPick *picks, int count)
{
	ResourcesBuilder pins = {.env = env};

	for (int i = 0; i < count; i++)
	{
		if (picks[i].share > 0)
			pins_add(&pins, (Pin){PIN_CARD, picks[i].ordinal}, picks[i].share);
		if (picks[i].memory > 0)
			pins_add(&pins, (Pin){PIN_CARD_MEMORY, picks[i].ordinal}, picks[i].memory);
	}
	return resources_finish(&pins);
}
