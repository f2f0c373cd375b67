/*
 * choose.c
 *	  Completing a booking as it is written: its demand, cards and cores.
 *
 * The choice counts everything in flight.  Where only devices that others are
 * taking would do, we wait here rather than in the guard: the row is not yet
 * published, so nobody can be waiting for it, and we can still choose again.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "guard/authority.h"
#include "guard/choice.h"
#include "guard/choose.h"
#include "guard/locks.h"
#include "ledger/card_pick.h"
#include "ledger/env.h"
#include "ledger/inquiry.h"
#include "ledger/renames.h"
#include "ledger/rights.h"

static bool
same_models(const Models *a, const Models *b)
{
	for (int i = 0; a->count == b->count && i < a->count; i++)
		if (strcmp(a->names[i], b->names[i]) != 0)
			return false;
	return a->count == b->count;
}

static bool
asks_the_same_of_cards(const Choice *choice)
{
	return same_amount(choice, "gpu") && same_amount(choice, "gpu_mem") &&
		   same_models(&choice->booking->models, &choice->old->models);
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

static bool
brings_cards(const Choice *choice)
{
	return choice->old == NULL && pins_card_count(choice->card_pins) > 0;
}

static bool
asks_for_cards(const Booking *booking)
{
	return resources_amount(booking->demand, "gpu") > 0 || resources_amount(booking->demand, "gpu_mem") > 0;
}

/* Was it live here with no cards of its own, as when it is older than they are? */
static bool
was_unpinned(const Choice *choice)
{
	return choice->stays && choice->card_pins.size == 0 && choice->old->expiry > choice->reading.clock &&
		   asks_for_cards(choice->old) && same_models(&choice->booking->models, &choice->old->models);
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

/* Pins would rewrite its elapsed time, or its demand is one that only a pool allows.  The guard counts it all the same.
 */
static bool
stays_unpinned(const Choice *choice)
{
	return was_unpinned(choice) && (choice->booking->span.start < history_end() ||
									(choice->ask.card_status != CARDS_OK && asks_no_more_of_cards(choice)));
}

/* If it returns false, the pins are those that come nearest. */
static bool
choose_cards(Choice *choice, const Room *room, Resources *pins)
{
	CardRequest request = choice->ask.cards;
	const CardPick *picks;

	if (brings_cards(choice) || (choice->stays && asks_the_same_of_cards(choice) && choice->card_pins.size > 0))
	{
		*pins = choice->begun ? choice->card_pins : cards_with_memory(choice);
		if (brings_cards(choice) || choice->begun || pins_fit(choice, *pins, room))
			return true;

		/* We cannot spread it as its writer did. */
		if (choice->ask.card_status != CARDS_OK)
			return false;
	}
	*pins = NO_RESOURCES;
	if (stays_unpinned(choice) || !needs_cards(&choice->ask, choice->account))
		return true;
	request.keep = choice->card_pins;
	request.must_keep = choice->begun;
	cards_measure(&choice->account->devices.cards, room);
	picks = cards_choose(&server_env, &choice->account->devices.cards, &request);
	if (picks != NULL)
	{
		/* The strategy is only a preference here, and yields to keeping cards. */
		const CardPick *preferred = request.keep.size > 0 ? NULL : pick_cards(choice->account, &request, NULL);

		*pins = cards_pins(&server_env, preferred != NULL ? preferred : picks, request.count);
		return true;
	}

	/* It can always give something back. */
	if (was_unpinned(choice) && asks_no_more_of_cards(choice))
		return true;

	/* The same cards add least where capacity is already exceeded, and are what a swap frees. */
	request.must_keep = true;
	*pins =
		cards_pins(&server_env, cards_nearest(&server_env, &choice->account->devices.cards, &request), request.count);
	return false;
}

static bool
choose_devices(Choice *choice, const Room *room)
{
	Resources cards;
	Resources cores;
	bool found = choose_cards(choice, room, &cards);

	found &= choose_cores_again(choice, room, cards, &cores);
	choice->booking->pins = resources_sum(&server_env, cards, cores);
	return found;
}

static Writer
capacity_writer(const Timeline *timeline)
{
	for (int i = 0; i < timeline->entry_count; i++)
		if (timeline->entries[i].role == ROLE_SUPPLY && timeline->entries[i].writer != NO_WRITER)
			return timeline->entries[i].writer;
	return NO_WRITER;
}

/* A booking that is spread over more cards than it need be stays so. */
static Ask
make_ask(const Choice *choice)
{
	const Booking *booking = choice->booking;
	int cards = choice->old != NULL && same_amount(choice, "gpu") ? pins_card_count(choice->card_pins) : 0;

	return ask_create(
		choice->account->timeline.dimensions, booking->demand, booking->exclusive, booking->models, cards);
}

/* Returns a transaction to wait for before choosing again, if the choice hangs on one. */
static Writer
choose_once(Choice *choice)
{
	Timeline *timeline = &choice->account->timeline;
	Booking *booking = choice->booking;
	Room worst;
	Room best;
	int contested;

	if (choice->account->opaque_writer != NO_WRITER)
		return choice->account->opaque_writer;
	if (!booking->has_demand)
	{
		if (capacity_writer(timeline) != NO_WRITER)
			return capacity_writer(timeline);
		booking->demand = whole_demand(choice->account, booking->span, OUTLOOK_SETTLED);
	}
	choice->ask = make_ask(choice);
	worst = room_during(timeline, booking->span, OUTLOOK_WORST);
	if (choose_devices(choice, &worst))
		return NO_WRITER;

	best = room_during(timeline, booking->span, OUTLOOK_BEST);
	if (!choose_devices(choice, &best) || ask_shortfall(&choice->ask, &best) != NO_DIMENSION)
		return NO_WRITER;
	contested = pins_shortfall(booking->pins, timeline->dimensions, &worst);
	return contested == NO_DIMENSION ? NO_WRITER : timeline_writer(timeline, booking->span, contested);
}

static void
begin_reading(Choice *choice)
{
	choice->reading = reading_begin_in_flight();
	choice->reading.pins = inherits_cores(choice) ? PINS_ALL : PINS_OF_CARDS;
	if (choice->old_tid != NULL)
	{
		choice->reading.ignored_relid = choice->rule->loads->relid;
		choice->reading.ignored_tid = *choice->old_tid;
	}
}

/* Bookings are read only if there is something to choose. */
static Writer
read_and_choose(Choice *choice)
{
	Booking *booking = choice->booking;
	Writer writer = NO_WRITER;

	begin_reading(choice);
	choice->account =
		account_create(choice->rule, &choice->reading, dimensions_create(&server_env), &booking->instance);
	account_read_devices(choice->account);
	if (choice->account->opaque_writer != NO_WRITER)
		writer = choice->account->opaque_writer;
	else if (booking->has_demand && brings_cards(choice))
	{
		booking->pins = resources_sum(&server_env, cards_with_memory(choice), choice->core_pins);

		/* A chooser may have picked these cards, and not yet published. */
		turn_take(gate_for(choice->rule->loads, &booking->instance));
	}
	else if (!booking->has_demand || choice->account->devices.cards.count > 0 || booking->models.count > 0 ||
			 (choice->old != NULL && booking->pins.size > 0))
	{
		reading_end(&choice->reading);
		turn_take(gate_for(choice->rule->loads, &booking->instance));
		begin_reading(choice);
		account_read_span(choice->account, booking->span);
		writer = choose_once(choice);
	}
	reading_end(&choice->reading);
	return writer;
}

/* Can the update leave the question of devices as it was? */
static bool
asks_nothing_new(const Choice *choice, Instant now)
{
	const Booking *booking = choice->booking;
	const Booking *old = choice->old;

	if (old == NULL || !booking->has_demand || !resources_equal(booking->demand, old->demand))
		return false;
	if (booking->expiry <= now)
		return true;
	if (old->expiry <= now || !span_contains(old->span, booking->span) || !same_models(&booking->models, &old->models))
		return false;
	if (!choice->stays)
		return key_was_renamed(choice->rule, &old->instance, &booking->instance);

	/* Any update is a chance to pin one that has no cards yet. */
	return choice->begun || !asks_for_cards(booking) || pins_card_count(booking->pins) > 0;
}

static bool
concerns_devices(const Choice *choice)
{
	const Booking *booking = choice->booking;

	return asks_for_cards(booking) ||
		   (choice->old != NULL ? booking->pins.size > 0 : pins_card_count(booking->pins) > 0);
}

static bool
takes_more(const Choice *choice, Instant now)
{
	const Booking *booking = choice->booking;
	const Booking *old = choice->old;

	if (!choice->stays || !booking->has_demand)
		return true;
	return booking->expiry > now &&
		   (old->expiry <= now || !span_contains(old->span, booking->span) ||
			!resources_within(booking->demand, old->demand) || booking->exclusive > old->exclusive);
}

bool
complete_booking(const Builtin *builtin, Booking *booking, const Booking *old, const ItemPointerData *old_tid)
{
	Instant now = GetCurrentTimestamp();
	Choice choice = {.rule = &builtin->instances, .booking = booking, .old_tid = old_tid};
	Writer writer;

	if (old != NULL && resources_equal(booking->pins, old->pins))
	{
		choice.old = old;
		choice.stays = key_equal(rule_key(choice.rule), &booking->instance, &old->instance);
		choice.begun = choice.stays && old->expiry > now && old->span.start <= now;
	}
	if (old == NULL && booking->has_demand && history_is_written_back(booking->span))
		return false;
	if (takes_more(&choice, now))
		require_bookable(choice.rule, booking->instance);
	if (asks_nothing_new(&choice, now) || (booking->has_demand && !concerns_devices(&choice)))
		return false;

	/* It holds nothing, and its devices are chosen if it comes to life. */
	if (booking->has_demand && booking->expiry <= now)
	{
		if (choice.old != NULL)
			booking->pins = NO_RESOURCES;
		return choice.old != NULL;
	}

	choice.card_pins = pins_select(&server_env, booking->pins, true);
	choice.core_pins = pins_select(&server_env, booking->pins, false);

	/*
	 * Held up in the unique index instead, we would keep the turn while our choice went stale.
	 * Twins meet at their first member.
	 */
	while ((old == NULL && booking->member <= 1 &&
			(writer = request_use(builtin, booking->owner, booking->request_key).writer) != NO_WRITER) ||
		   (writer = read_and_choose(&choice)) != NO_WRITER)
		wait_for_writer(writer);
	return true;
}
