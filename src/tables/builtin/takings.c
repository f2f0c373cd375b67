/*
 * takings.c
 *	  What a booking takes from others, which is what its owner is charged.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "algo/gpu/memory.h"
#include "algo/timeline/verdict.h"
#include "tables/builtin/takings.h"
#include "tables/read/key_timeline.h"
#include "util/palloc_allocator.h"

struct Meter
{
	MemoryContext context;
	Dimensions *dimensions;
	KeyMap *instances;
	const Reading *of_bookings;
	Reading reading;
};

/* Each is read when it is first needed. */
typedef struct Instance
{
	const Datum *key;
	Account *devices[VANTAGE_COUNT];
	Account *capacity[VANTAGE_COUNT];
} Instance;

Meter *
meter_create(const Reading *of_bookings)
{
	Meter *meter = palloc0(sizeof(Meter));

	meter->of_bookings = of_bookings;
	meter->context = CurrentMemoryContext;
	meter->dimensions = dimensions_create(&server_env);
	meter->instances = key_map_create(rule_key(&builtin_rules()->instances), 8);
	return meter;
}

bool
takes_beyond_demand(const Holder *holder)
{
	return holder->exclusive || resources_amount(holder->demand, "gpu") > 0 ||
		   resources_amount(holder->demand, "gpu_mem") > 0;
}

static Account *
read_instance(Meter *meter, const Datum *key, Vantage vantage, bool with_capacity)
{
	Account *account = account_create(&builtin_rules()->instances, &meter->reading, meter->dimensions, key);

	meter->reading = meter->of_bookings != NULL && meter->of_bookings->snapshot != InvalidSnapshot
						 ? reading_begin_beside(meter->of_bookings)
						 : reading_begin_in_flight();
	meter->reading.as_committed = vantage != VANTAGE_IN_FLIGHT;
	meter->reading.as_before = vantage == VANTAGE_BEFORE;
	meter->reading.pins = PINS_OF_CARDS;
	account_read_devices(account);
	if (with_capacity)
		account_read_bounds(account, SPAN_ALWAYS);
	reading_end(&meter->reading);
	return account;
}

static const Account *
account_of(Meter *meter, const Holder *holder, bool with_capacity)
{
	MemoryContext caller = MemoryContextSwitchTo(meter->context);
	Instance *instance = key_map_find(meter->instances, &holder->instance);
	Account **account;

	if (instance == NULL)
	{
		instance = palloc0(sizeof(Instance));
		instance->key = key_copy(rule_key(&builtin_rules()->instances), &holder->instance);
		key_map_put(meter->instances, instance->key, instance);
	}
	account = &(with_capacity ? instance->capacity : instance->devices)[holder->vantage];
	if (*account == NULL)
		*account = read_instance(meter, instance->key, holder->vantage, with_capacity);
	MemoryContextSwitchTo(caller);
	return *account;
}

bool
takings_are_unsettled(Meter *meter, const Holder *holder)
{
	const Account *account = account_of(meter, holder, holder->exclusive);

	return account->opaque_writer != NO_WRITER || account_any_writer(account) != NO_WRITER;
}

static void
add_positive(ResourcesBuilder *builder, const char *name, Amount amount)
{
	if (amount > 0)
		resources_add(builder, name, (int) strlen(name), amount);
}

Resources
takings_on_cards(Meter *meter, const Holder *holder)
{
	Account alone = account_copy(account_of(meter, holder, false));
	int place = alone.timeline.entry_count;
	ResourcesBuilder more = {.env = &server_env};
	const Entry *entry;

	timeline_add(&alone.timeline, ROLE_LOAD, STANDING_SURE, holder->span);
	post_holdings(&alone, holder->demand, holder->exclusive, holder->pins);
	account_finish_loads(&alone);
	entry = &alone.timeline.entries[place];
	if (alone.lacks_cards)
		return holder->demand;
	add_positive(&more, "gpu", entry_gpu_beyond_share(&alone.timeline, entry));
	add_positive(&more, "gpu_mem", entry_amount(&alone.timeline, entry, DIMENSION_UNASKED_GPU_MEM, 0));
	return more.count == 0 ? holder->demand : resources_sum(&server_env, holder->demand, resources_finish(&more));
}

typedef struct Exclusion
{
	Resources on_cards;
	const bool *listed;
	TakingsVisitor visit;
	void *state;
} Exclusion;

static void
visit_stretch(Span span, const Room *room, void *state)
{
	const Exclusion *exclusion = state;
	Resources capacity = room_resources(room, ROOM_CAPACITY, exclusion->listed);

	exclusion->visit(span, resources_excess(&server_env, capacity, exclusion->on_cards), exclusion->state);
}

void
takings_by_exclusion(Meter *meter, const Holder *holder, Resources on_cards, TakingsVisitor visit, void *state)
{
	const Timeline *timeline;

	if (!holder->exclusive)
		return;
	timeline = &account_of(meter, holder, true)->timeline;
	rooms_by_change(timeline,
					holder->span,
					NO_DIMENSION,
					visit_stretch,
					&(Exclusion){on_cards, timeline_named(timeline, ROLE_SUPPLY, holder->span), visit, state});
}

static void
add_stretch(Span span, Resources more, void *state)
{
	Takings *takings = state;
	Stretch *stretch = palloc(sizeof(Stretch));

	*stretch = (Stretch){span, more};
	takings->stretches = lappend(takings->stretches, stretch);
}

void
takings_add(Takings *takings, Meter *meter, const Holder *holder)
{
	Resources on_cards = takes_beyond_demand(holder) ? takings_on_cards(meter, holder) : holder->demand;

	takings->throughout = resources_sum(&server_env, takings->throughout, on_cards);
	takings_by_exclusion(meter, holder, on_cards, add_stretch, takings);
}

static void
post_takings(const Takings *takings, Timeline *timeline, Span window)
{
	ListCell *cell;

	timeline_add(timeline, ROLE_LOAD, STANDING_ADDED, window);
	timeline_hold_all(timeline, CLASS_AMOUNT, takings->throughout);
	foreach (cell, takings->stretches)
	{
		const Stretch *stretch = lfirst(cell);

		timeline_add(timeline, ROLE_LOAD, STANDING_ADDED, stretch->span);
		timeline_hold_all(timeline, CLASS_AMOUNT, stretch->amount);
	}
}

Resources
takings_at_peak(const Takings *takings)
{
	Timeline alone = timeline_empty(&server_env, dimensions_create(&server_env), BOUNDED_BY_LIMITS);
	Room room;

	post_takings(takings, &alone, SPAN_ALWAYS);
	room = room_during(&alone, SPAN_ALWAYS, OUTLOOK_SETTLED);
	return room_resources(&room, ROOM_USED, timeline_named(&alone, ROLE_LOAD, SPAN_ALWAYS));
}

bool
takings_fit(const Takings *takings, Account *owner, Span window, Outlook outlook)
{
	Timeline alone = timeline_empty(&server_env, owner->timeline.dimensions, BOUNDED_BY_LIMITS);
	Growth growth;

	post_takings(takings, &alone, window);
	growth = growth_of(&alone, INSTANT_MIN);
	post_takings(takings, &owner->timeline, window);
	return growth.count == 0 ||
		   judge(&owner->timeline, &growth).verdict <= (outlook == OUTLOOK_WORST ? VERDICT_FITS : VERDICT_UNDECIDED);
}
