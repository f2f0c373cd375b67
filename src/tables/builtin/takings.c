/*
 * takings.c
 *	  What a booking takes from others, which is what its owner is charged.
 */
#include "postgres.h"

#include "algo/gpu/memory.h"
#include "algo/timeline/verdict.h"
#include "tables/builtin/takings.h"
#include "util/pg_allocator.h"

struct Meter
{
	const Rule *rule; /* of instances */
	MemoryContext context;
	Dimensions *dimensions;
	KeyMap *instances;
	const ReadView *of_bookings;
	ReadView view;
};

/* Each is read when it is first needed. */
typedef struct Instance
{
	const Datum *key;
	KeyTimeline *devices[VANTAGE_COUNT];
	KeyTimeline *capacity[VANTAGE_COUNT];
} Instance;

Meter *
meter_create(const Rule *rule, const ReadView *of_bookings)
{
	Meter *meter = palloc0(sizeof(Meter));

	meter->rule = rule;
	meter->of_bookings = of_bookings;
	meter->context = CurrentMemoryContext;
	meter->dimensions = dimensions_create(&pg_allocator);
	meter->instances = key_map_create(rule_key(meter->rule), 8);
	return meter;
}

bool
takes_beyond_demand(const Holder *holder)
{
	return holder->exclusive || resources_amount(holder->demand, "gpu") > 0 ||
		   resources_amount(holder->demand, "gpu_mem") > 0;
}

static KeyTimeline *
read_instance(Meter *meter, const Datum *key, Vantage vantage, bool with_capacity)
{
	KeyTimeline *kt = key_timeline_create(meter->rule, &meter->view, meter->dimensions, key);

	meter->view = meter->of_bookings != NULL && meter->of_bookings->snapshot != InvalidSnapshot
					  ? view_begin_beside(meter->of_bookings)
					  : view_begin_in_flight();
	meter->view.as_committed = vantage != VANTAGE_IN_FLIGHT;
	meter->view.as_before = vantage == VANTAGE_BEFORE;
	meter->view.pins = PINS_OF_GPUS;
	key_timeline_read_timeless(kt);
	if (with_capacity)
		key_timeline_read_bounds(kt, SPAN_ALWAYS);
	view_end(&meter->view);
	return kt;
}

static const KeyTimeline *
timeline_of(Meter *meter, const Holder *holder, bool with_capacity)
{
	MemoryContext caller = MemoryContextSwitchTo(meter->context);
	Instance *instance = key_map_find(meter->instances, &holder->instance);
	KeyTimeline **kt;

	if (instance == NULL)
	{
		instance = palloc0(sizeof(Instance));
		instance->key = key_copy(rule_key(meter->rule), &holder->instance);
		key_map_put(meter->instances, instance->key, instance);
	}
	kt = &(with_capacity ? instance->capacity : instance->devices)[holder->vantage];
	if (*kt == NULL)
		*kt = read_instance(meter, instance->key, holder->vantage, with_capacity);
	MemoryContextSwitchTo(caller);
	return *kt;
}

bool
takings_are_unsettled(Meter *meter, const Holder *holder)
{
	const KeyTimeline *kt = timeline_of(meter, holder, holder->exclusive);

	return kt->blocking_xid != NO_XID || key_timeline_any_xid(kt) != NO_XID;
}

static void
add_positive(ResourcesBuilder *builder, const char *name, Amount amount)
{
	if (amount > 0)
		resources_add(builder, name, (int) strlen(name), amount);
}

Resources
takings_on_gpus(Meter *meter, const Holder *holder)
{
	KeyTimeline alone = key_timeline_copy(timeline_of(meter, holder, false));
	int place = alone.timeline.entry_count;
	ResourcesBuilder more = {.alloc = &pg_allocator};
	const Entry *entry;

	timeline_add(&alone.timeline, ROLE_LOAD, ROW_COMMITTED, holder->span);
	add_holdings(&alone, holder->demand, holder->exclusive, holder->pins);
	key_timeline_finish_loads(&alone);
	entry = &alone.timeline.entries[place];
	if (devices_of(&alone)->lacks_gpus)
		return holder->demand;
	add_positive(&more, "gpu", entry_gpu_beyond_share(&alone.timeline, entry));
	add_positive(&more, "gpu_mem", entry_amount(&alone.timeline, entry, DIMENSION_UNASKED_GPU_MEM, 0));
	return more.count == 0 ? holder->demand : resources_sum(&pg_allocator, holder->demand, resources_finish(&more));
}

typedef struct Exclusion
{
	Resources on_gpus;
	const bool *listed;
	TakingsVisitor visit;
	void *state;
} Exclusion;

static void
visit_stretch(Span span, const Headroom *room, void *state)
{
	const Exclusion *exclusion = state;
	Resources capacity = headroom_resources(room, HEADROOM_CAPACITY, exclusion->listed);

	exclusion->visit(span, resources_excess(&pg_allocator, capacity, exclusion->on_gpus), exclusion->state);
}

void
takings_by_exclusion(Meter *meter, const Holder *holder, Resources on_gpus, TakingsVisitor visit, void *state)
{
	const Timeline *timeline;

	if (!holder->exclusive)
		return;
	timeline = &timeline_of(meter, holder, true)->timeline;
	headroom_by_change(timeline,
					   holder->span,
					   NO_DIMENSION,
					   visit_stretch,
					   &(Exclusion){on_gpus, timeline_named(timeline, ROLE_SUPPLY, holder->span), visit, state});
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
	Resources on_gpus = takes_beyond_demand(holder) ? takings_on_gpus(meter, holder) : holder->demand;

	takings->throughout = resources_sum(&pg_allocator, takings->throughout, on_gpus);
	takings_by_exclusion(meter, holder, on_gpus, add_stretch, takings);
}

static void
add_takings_entries(const Takings *takings, Timeline *timeline, Span window)
{
	timeline_add(timeline, ROLE_LOAD, ROW_OWN_INSERT, window);
	timeline_hold_all(timeline, CLASS_AMOUNT, takings->throughout);
	foreach_ptr (const Stretch, stretch, takings->stretches)
	{
		timeline_add(timeline, ROLE_LOAD, ROW_OWN_INSERT, stretch->span);
		timeline_hold_all(timeline, CLASS_AMOUNT, stretch->amount);
	}
}

Resources
takings_at_peak(const Takings *takings)
{
	Timeline alone = timeline_empty(&pg_allocator, dimensions_create(&pg_allocator), BOUNDED_BY_LIMITS);
	Headroom room;

	add_takings_entries(takings, &alone, SPAN_ALWAYS);
	room = headroom_during(&alone, SPAN_ALWAYS, ASSUME_SETTLED);
	return headroom_resources(&room, HEADROOM_USED, timeline_named(&alone, ROLE_LOAD, SPAN_ALWAYS));
}

bool
takings_fit(const Takings *takings, KeyTimeline *owner, Span window, Assumption assume)
{
	Timeline alone = timeline_empty(&pg_allocator, owner->timeline.dimensions, BOUNDED_BY_LIMITS);
	Growth growth;

	add_takings_entries(takings, &alone, window);
	growth = growth_of(&alone, INSTANT_MIN);
	add_takings_entries(takings, &owner->timeline, window);
	return growth.count == 0 ||
		   judge(&owner->timeline, &growth).verdict <= (assume == ASSUME_WORST ? VERDICT_FITS : VERDICT_UNDECIDED);
}
