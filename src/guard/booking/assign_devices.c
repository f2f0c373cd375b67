/*
 * assign_devices.c
 *	  Completing a booking as it is written: its demand, cards and cores.
 *
 * The choice counts everything in flight.  Where only devices that others are
 * taking would do, we wait here rather than in the guard: the row is not yet
 * published, so nobody can be waiting for it, and we can still choose again.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "guard/booking/assign_devices.h"
#include "guard/booking/assign_state.h"
#include "guard/booking/authorize.h"
#include "guard/change/locks.h"
#include "placement/fit.h"
#include "tables/builtin/acl.h"
#include "tables/builtin/fleet.h"
#include "tables/read/renames.h"
#include "util/palloc_allocator.h"

static int64 last_id;
static Completion last_completion;

bool
recall_completion(int64 id, Completion *completion)
{
	*completion = last_completion;
	return id == last_id;
}

static bool
choose_devices(Choice *choice, const Room *room)
{
	Resources cards;
	Resources cores;
	bool found;

	choice->objection = (Objection){0};
	if (lacks_model(choice->booking->exclusive, &choice->booking->models, choice->account) && !choice->begun)
		choice->objection = (Objection){"The instance has no healthy card of a model that it asks for.",
										"Choose another instance, or change \"models\"."};
	found = choose_cards(choice, room, &cards);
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

	/* It lost its pins while it was not live. */
	if (choice->old != NULL && same_amount(choice, "gpu") && choice->card_pins.size == 0)
		cards = choice->request.cards;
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
		booking->pins = resources_sum(&server_env, accept_brought_cards(choice), choice->core_pins);

		/* A chooser may have picked these cards, and not yet published. */
		turn_take(gate_for(choice->rule->loads, &booking->instance));
	}
	else if (!booking->has_demand || choice->account->devices.cards.count > 0 || booking->models.count > 0 ||
			 (choice->old != NULL && booking->pins.size > 0) || inherits_cores(choice))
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
	if (old->expiry <= now || !span_contains(old->span, booking->span) || !same_models(choice) ||
		booking->exclusive > old->exclusive)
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

	return asks_for_cards(booking) || inherits_cores(choice) || (booking->exclusive && booking->models.count > 0) ||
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

static Choice
begin_choice(const Builtin *builtin, Booking *booking, const Booking *old, Instant now)
{
	Choice choice = {.rule = &builtin->instances, .booking = booking, .request.labels.isnull = true};

	if (old != NULL)
		choice.request = request_read(booking->request);
	if (old != NULL && resources_equal(booking->pins, old->pins))
	{
		choice.old = old;
		choice.stays = key_equal(rule_key(choice.rule), &booking->instance, &old->instance);
		choice.begun = choice.stays && old->expiry > now && old->span.start <= now && booking->span.start <= now;
	}
	if (booking->pins.size > 0)
	{
		choice.card_pins = pins_select(&server_env, booking->pins, true);
		choice.core_pins = pins_select(&server_env, booking->pins, false);
	}
	return choice;
}

static bool
loses_labels(Choice *choice, const Booking *old)
{
	const Datum *instance = &choice->booking->instance;

	if (choice->request.labels.isnull || key_equal(rule_key(choice->rule), instance, &old->instance) ||
		key_was_renamed(choice->rule, &old->instance, instance) ||
		instance_has_labels(*instance, choice->request.labels.value))
		return false;
	choice->objection = (Objection){"The instance lacks a label that it was booked with.",
									"Choose another instance, or take \"labels\" out of its \"request\"."};
	return true;
}

static bool
has_nothing_to_choose(const Choice *choice, Instant now)
{
	return asks_nothing_new(choice, now) || (choice->booking->has_demand && !concerns_devices(choice));
}

static void
refuse_choice(const Choice *choice)
{
	ereport(ERROR,
			errcode(ERRCODE_EXCLUSION_VIOLATION),
			errmsg("instance \"%s\" cannot give the booking what it asks for",
				   TextDatumGetCString(choice->booking->instance)),
			errdetail("%s", choice->objection.detail),
			errhint("%s", choice->objection.hint));
}

/*
 * Held up in the unique index instead, we would keep the turn while our choice went stale.
 * Twins meet at their first member.
 */
static void
choose_until_settled(const Builtin *builtin, Choice *choice, bool is_insert)
{
	const Booking *booking = choice->booking;
	Writer writer;

	while ((is_insert && booking->member <= 1 &&
			(writer = request_use(builtin, booking->owner, booking->request_key).writer) != NO_WRITER) ||
		   (writer = read_and_choose(choice)) != NO_WRITER)
		wait_for_writer(writer);
	if (choice->objection.detail != NULL)
		refuse_choice(choice);
}

bool
complete_booking(const Builtin *builtin, Booking *booking, const Booking *old, const ItemPointerData *old_tid)
{
	Instant now = GetCurrentTimestamp();
	Choice choice = begin_choice(builtin, booking, old, now);

	choice.old_tid = old_tid;
	last_id = booking->id;
	last_completion = (Completion){choice.old != NULL || booking->pins.size == 0, !booking->has_demand};
	if (old == NULL && booking->has_demand && history_is_written_back(booking->span))
		return false;
	if (takes_more(&choice, now))
		require_bookable(choice.rule, booking->instance);
	if (loses_labels(&choice, old))
		refuse_choice(&choice);
	if (has_nothing_to_choose(&choice, now))
		return false;

	/* It holds nothing, and its devices are chosen if it comes to life. */
	if (booking->has_demand && booking->expiry <= now)
	{
		if (choice.old != NULL)
			booking->pins = NO_RESOURCES;
		return choice.old != NULL;
	}
	choose_until_settled(builtin, &choice, old == NULL);
	return true;
}

bool
complete_booking_unwritten(const Builtin *builtin, Booking *booking, const Booking *old, const Reading *reading)
{
	Choice choice = begin_choice(builtin, booking, old, reading->clock);
	Room room;

	if (loses_labels(&choice, old))
		return false;
	if (has_nothing_to_choose(&choice, reading->clock))
		return true;
	choice.reading = *reading;
	choice.reading.pins = inherits_cores(&choice) ? PINS_ALL : PINS_OF_CARDS;
	choice.account =
		account_read(choice.rule, &choice.reading, dimensions_create(&server_env), &booking->instance, booking->span);
	if (!booking->has_demand)
		booking->demand = whole_demand(choice.account, booking->span, OUTLOOK_SETTLED);
	choice.ask = make_ask(&choice);
	room = room_during(&choice.account->timeline, booking->span, OUTLOOK_SETTLED);
	(void) choose_devices(&choice, &room);
	return choice.objection.detail == NULL;
}
