/*
 * fit.c
 *	  Whether, and on which devices, a booking would fit an instance.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "placement/cpu_pick.h"
#include "placement/fit.h"
#include "placement/gpu_pick.h"
#include "util/palloc_allocator.h"
#include "util/resources_datum.h"

Models
models_from_cell(NullableDatum array)
{
	Models models = {.env = &server_env};
	Datum *elements;
	bool *nulls;

	if (array.isnull)
		return models;
	deconstruct_array(
		DatumGetArrayTypeP(array.value), TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &models.count);
	models.names = palloc(models.count * sizeof(char *));
	for (int i = 0; i < models.count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (nulls[i])
			ereport(ERROR,
					errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("a GPU model must not be null"),
					errhint("Leave \"models\" out to accept any model."));
		models.names[i] = TextDatumGetCString(elements[i]);
	}
	return models;
}

Inquiry
inquiry_begin(Reading *reading, const Wish *wish)
{
	Inquiry inquiry = {builtin_rules(), reading, dimensions_create(&server_env), *wish, {.count = 0}, NULL};

	inquiry.ask = ask_create(inquiry.dimensions, wish->demand, wish->exclusive, wish->models, wish->cards);
	inquiry.ask.cards.affinity = wish->affinity;
	if (wish->owner != (Datum) 0)
		inquiry.meter = meter_create(NULL);
	if (wish->pin_cpus)
		reading->pins = PINS_ALL;
	else if (wish->exclusive || inquiry.ask.cards.count > 0 || inquiry.ask.card_status != CARDS_OK)
		reading->pins = Max(reading->pins, PINS_OF_CARDS);
	return inquiry;
}

Account *
inquiry_read(const Inquiry *inquiry, Datum instance, Span span)
{
	const Rule *rule = &inquiry->builtin->instances;

	return account_read(rule, inquiry->reading, inquiry->dimensions, key_copy(rule_key(rule), &instance), span);
}

void
report_card_status(const Ask *ask)
{
	char gpu[AMOUNT_TEXT_SIZE];

	amount_format(resources_amount(ask->demand, "gpu"), gpu);
	if (ask->card_status == CARDS_NOT_WHOLE)
		ereport(
			ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("gpu=%s is neither a share of one card nor a number of whole cards", gpu),
			errhint("Ask for less than 1 or for a whole number, or call resched.book() with \"cards\" to spread it."));
	if (ask->card_status == CARDS_UNEVEN)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("gpu=%s does not spread evenly over that many cards", gpu),
				errhint("Each card must get the same share, and at most 1."));
	if (ask->card_status == CARDS_TOO_MANY)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a booking cannot have more than %d cards", MAX_CARDS_ASKED),
				errhint("gpu counts cards; memory goes in gpu_mem."));
}

bool
needs_cards(const Ask *ask, const Account *account)
{
	if (!ask_needs_cards(ask, &account->devices.cards))
		return false;
	if (ask->card_status != CARDS_OK)
		report_card_status(ask);
	return true;
}

bool
lacks_model(bool exclusive, const Models *models, const Account *account)
{
	return exclusive && models->count > 0 && !cards_have_model(&account->devices.cards, models);
}

static Amount
healthy_cards(const Cards *cards, const Room *room)
{
	Amount count = 0;

	for (int i = 0; i < cards->count; i++)
		if (room->extremes[cards->items[i].share_dimension].capacity >= AMOUNT_ONE)
			count += AMOUNT_ONE;
	return count;
}

Resources
whole_demand(const Account *account, Span span, Outlook outlook)
{
	Room room = room_during(&account->timeline, span, outlook);
	Amount *gpu = &room.extremes[DIMENSION_GPU].capacity;

	if (account->devices.cards.count > 0)
		*gpu = amount_min(*gpu - *gpu % AMOUNT_ONE, healthy_cards(&account->devices.cards, &room));
	return room_resources(&room, ROOM_CAPACITY, timeline_named(&account->timeline, ROLE_SUPPLY, span));
}

static bool
place_cards(const Wish *wish, Account *account, const Room *room, const CardRequest *request, Placement *placement)
{
	CardPick *picks;

	cards_measure(&account->devices.cards, room);
	picks = wish->obeys_gpu_strategy ? pick_cards(account, request, wish->gpu_strategy)
									 : cards_choose(&server_env, &account->devices.cards, request);
	if (picks == NULL)
		return false;
	placement->picks = picks;
	placement->pick_count = request->count;
	placement->pins = cards_pins(&server_env, picks, request->count);
	return true;
}

bool
inquiry_place_in(const Inquiry *inquiry, Account *account, Span span, const Room *room, Placement *placement)
{
	const Wish *wish = &inquiry->wish;
	Ask ask = wish->whole
				  ? ask_create(inquiry->dimensions, whole_demand(account, span, room->outlook), true, wish->models, 0)
				  : inquiry->ask;
	bool with_cards = needs_cards(&ask, account);
	Resources cores;

	*placement = (Placement){ask.demand, NO_RESOURCES, *room, NULL, 0};
	ask.cards.affinity = wish->affinity;
	if (ask_shortfall(&ask, room) != NO_DIMENSION || lacks_model(wish->exclusive, &wish->models, account) ||
		(with_cards && !place_cards(wish, account, room, &ask.cards, placement)))
		return false;
	if (!wish->pin_cpus)
		return true;
	if (!pick_cores(
			account, room, &(CoreWish){.demand = ask.demand, .cards = placement->pins, .policy = wish->policy}, &cores))
		return false;
	placement->pins = resources_sum(&server_env, placement->pins, cores);
	return true;
}

bool
inquiry_place(const Inquiry *inquiry, Account *account, Span span, Outlook outlook, Placement *placement)
{
	Room room = room_during(&account->timeline, span, outlook);

	return inquiry_place_in(inquiry, account, span, &room, placement);
}

static void
take_copies(const Inquiry *inquiry, const Placement *placement, Room *room, int copies)
{
	if (inquiry->wish.exclusive || !resources_is_zero(placement->demand))
		room->extremes[DIMENSION_OCCUPANCY].free -=
			copies * (inquiry->wish.exclusive ? OCCUPANCY_WHOLE : OCCUPANCY_PART);
	room_take(room, inquiry->dimensions, CLASS_AMOUNT, placement->demand, copies);
	room_take(room, inquiry->dimensions, CLASS_PIN, placement->pins, copies);
}

void
inquiry_take(const Inquiry *inquiry, const Placement *placement, Room *room)
{
	take_copies(inquiry, placement, room, 1);
}

/* The fullest cards are only fuller for a copy, so the default choice stays with them while they have room. */
static int
copies_placed_alike(const Inquiry *inquiry, const Placement *placement, const Room *room, int most)
{
	const Wish *wish = &inquiry->wish;

	if (wish->whole || wish->pin_cpus || (wish->obeys_gpu_strategy && !gpu_strategy_is_unset(wish->gpu_strategy)))
		return 1;
	return room_times(room, inquiry->dimensions, CLASS_PIN, placement->pins, most);
}

/* Places copies one after another, just as book() would. */
static int
count_by_placing(const Inquiry *inquiry, Account *account, Span span, const Room *room, int most)
{
	Room left = room_copy(room);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched copy", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Placement placement;
	int count = 0;

	while (count < most && inquiry_place_in(inquiry, account, span, &left, &placement))
	{
		int copies = copies_placed_alike(inquiry, &placement, &left, most - count);

		CHECK_FOR_INTERRUPTS();
		take_copies(inquiry, &placement, &left, copies);
		count += copies;
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	env_release(&server_env, left.extremes);
	return count;
}

int
inquiry_count(const Inquiry *inquiry, Account *account, Span span, const Room *room, int most)
{
	const Ask *ask = &inquiry->ask;

	for (int i = 0; i < ask->count; i++)
		most = (int) amount_min(most,
								amount_max(room_free(room, ask->holdings[i].dimension), 0) / ask->holdings[i].amount);
	if (!inquiry->wish.whole && !inquiry->wish.pin_cpus && !needs_cards(ask, account))
		return most;
	return count_by_placing(inquiry, account, span, room, most);
}

void
inquiry_add_takings(const Inquiry *inquiry, Datum instance, Span span, Resources demand, Resources pins,
					Takings *takings)
{
	takings_add(takings, inquiry->meter, &(Holder){instance, span, demand, pins, inquiry->wish.exclusive, VANTAGE_NOW});
}

bool
inquiry_within_quotas(const Inquiry *inquiry, const Takings *takings, Span span, Outlook outlook)
{
	const Datum *owner = &inquiry->wish.owner;

	return *owner == (Datum) 0 ||
		   takings_fit(takings,
					   account_read(&inquiry->builtin->quotas, inquiry->reading, inquiry->dimensions, owner, span),
					   span,
					   outlook);
}
