/*
 * assign_gpus.c
 *	  Choosing the cards of a booking as it is written.
 */
#include "postgres.h"

#include "algo/gpu/affinity.h"
#include "guard/booking/assign_state.h"
#include "guard/booking/authorize.h"
#include "placement/fit.h"
#include "placement/gpu_pick.h"
#include "util/palloc_allocator.h"

static bool
asks_the_same_of_cards(const Choice *choice)
{
	return same_amount(choice, "gpu") && same_amount(choice, "gpu_mem") && same_models(choice);
}

static Resources
cards_with_memory(const Choice *choice)
{
	const Booking *booking = choice->booking;

	return pins_with_memory(&server_env,
							choice->card_pins,
							&choice->account->devices.cards,
							booking->exclusive ? 0 : resources_amount(booking->demand, "gpu_mem"));
}

/* Of the cards that the pins name. */
typedef struct Kept
{
	int fitting;
	int of_other_models;
} Kept;

static Kept
count_kept(const Choice *choice, CardRequest request)
{
	const Cards *cards = &choice->account->devices.cards;
	Kept kept = {0};

	request.keep = choice->card_pins;
	for (const Card *card = cards->items; card < cards->items + cards->count; card++)
	{
		if (!card_is_kept(card, &request))
			continue;
		kept.fitting += card_fits(card, &request);
		kept.of_other_models += card_model_rank(card, &request.models) < 0;
	}
	return kept;
}

Resources
accept_brought_cards(Choice *choice)
{
	if (count_kept(choice, (CardRequest){.models = choice->booking->models}).of_other_models > 0)
		choice->objection = (Objection){"Its pins name a card of a model that it does not ask for.",
										"Pin other cards, or change \"models\" as well."};
	return cards_with_memory(choice);
}

/* Was it live here with no cards of its own, as when it is older than they are? */
static bool
was_unpinned(const Choice *choice)
{
	return choice->stays && choice->card_pins.size == 0 && choice->old->expiry > choice->reading.clock &&
		   asks_for_cards(choice->old) && same_models(choice);
}

static bool
asks_no_more_of_cards(const Choice *choice)
{
	const Booking *old = choice->old;
	Resources demand = choice->booking->demand;

	return span_contains(old->span, choice->booking->span) &&
		   resources_amount(demand, "gpu") <= resources_amount(old->demand, "gpu") &&
		   resources_amount(demand, "gpu_mem") <= resources_amount(old->demand, "gpu_mem");
}

/* Pins would rewrite its elapsed time, or its demand is one that only a pool allows.  The guard counts it anyway. */
static bool
stays_unpinned(const Choice *choice)
{
	return was_unpinned(choice) && (choice->booking->span.start < history_end() ||
									(choice->ask.card_status != CARDS_OK && asks_no_more_of_cards(choice)));
}

/* Keeping some of its cards would break up a group, and on another instance their numbers mean nothing. */
static bool
prefers_its_cards(const Choice *choice, const CardRequest *request)
{
	if (choice->begun ||
		(gpu_strategy_is_unset(choice->request.gpu_strategy) && !cards_have_topology(&choice->account->devices.cards)))
		return true;
	return choice->stays && count_kept(choice, *request).fitting == pins_card_count(choice->card_pins);
}

static bool
keeps_its_cards(const Choice *choice, const CardPick *picks, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
		kept += card_is_kept(&(Card){.ordinal = picks[i].ordinal}, &(CardRequest){.keep = choice->card_pins});
	return kept == Min(count, pins_card_count(choice->card_pins));
}

/* NULL if the strategy finds none. */
static const CardPick *
pick_by_strategy(const Choice *choice, CardRequest request)
{
	const char *strategy = choice->request.gpu_strategy;
	const CardPick *picks =
		prefers_its_cards(choice, &request) ? pick_cards(choice->account, &request, strategy) : NULL;

	if (choice->begun)
		return picks != NULL && keeps_its_cards(choice, picks, request.count) ? picks : NULL;
	request.keep = NO_RESOURCES;
	return picks != NULL ? picks : pick_cards(choice->account, &request, strategy);
}

/* A strategy that the request does not name is only a preference.  "any" are cards that fit. */
static bool
choose_among_fitting(Choice *choice, const CardRequest *request, const CardPick *any, Resources *pins)
{
	const CardPick *picks = pick_by_strategy(choice, *request);

	*pins = cards_pins(&server_env, picks != NULL ? picks : any, request->count);
	if (picks != NULL || gpu_strategy_is_default(choice->request.gpu_strategy))
		return true;
	choice->objection = (Objection){
		psprintf("It was booked with the GPU strategy \"%s\", which finds no cards.", choice->request.gpu_strategy),
		"See what is possible with resched.pick_gpus(), or set \"pins\" as well."};
	return false;
}

static bool
choose_anew(Choice *choice, const Room *room, Resources *pins)
{
	Cards *cards = &choice->account->devices.cards;
	CardRequest request = choice->ask.cards;
	const CardPick *picks;

	request.keep = choice->card_pins;
	request.must_keep = choice->begun;
	request.affinity = choice->request.affinity;
	cards_measure(cards, room);
	if (choice->begun && count_kept(choice, request).of_other_models > 0)
		choice->objection = (Objection){"It has begun on a card of another model.", "Release it, and book anew."};
	picks = cards_choose(&server_env, cards, &request);
	if (picks != NULL)
		return choose_among_fitting(choice, &request, picks, pins);

	/* It can always give something back. */
	if (was_unpinned(choice) && asks_no_more_of_cards(choice))
		return true;

	/* The same cards add least where capacity is already exceeded, and are what a swap frees. */
	request.must_keep = true;
	*pins = cards_pins(&server_env, cards_nearest(&server_env, cards, &request), request.count);
	return false;
}

bool
choose_cards(Choice *choice, const Room *room, Resources *pins)
{
	if (brings_cards(choice))
	{
		*pins = accept_brought_cards(choice);
		return true;
	}
	if (choice->stays && asks_the_same_of_cards(choice) && choice->card_pins.size > 0)
	{
		*pins = choice->begun ? choice->card_pins : cards_with_memory(choice);
		if (choice->begun || pins_fit(choice, *pins, room))
			return true;

		/* We cannot spread it as its writer did. */
		if (choice->ask.card_status != CARDS_OK)
			return false;
	}
	*pins = NO_RESOURCES;
	return stays_unpinned(choice) || !needs_cards(&choice->ask, choice->account) || choose_anew(choice, room, pins);
}
