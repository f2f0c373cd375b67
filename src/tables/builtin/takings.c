/*
 * takings.c
 *	  What a booking takes from others, which is what its owner is charged.
 */
#include "postgres.h"

#include "algo/gpu/by_model.h"
#include "algo/gpu/memory.h"
#include "algo/gpu/repin.h"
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
	bool depends_on_clock;
};

/* An owner's bookings tend to be alike, so each instance remembers so many answers. */
#define MAX_MEASURED 64

typedef struct Measured
{
	Holder holder;
	const Models *models; /* or NULL */
	Resources taken;
} Measured;

/* Each is read when it is first needed. */
typedef struct Instance
{
	const Datum *key;
	KeyTimeline *devices[VANTAGE_COUNT];
	KeyTimeline *capacity[VANTAGE_COUNT];
	List *measured;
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
meter_depends_on_clock(const Meter *meter)
{
	return meter->depends_on_clock;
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

static Instance *
instance_of(Meter *meter, const Holder *holder)
{
	Instance *instance = key_map_find(meter->instances, &holder->instance);
	MemoryContext caller;

	if (instance != NULL)
		return instance;
	caller = MemoryContextSwitchTo(meter->context);
	instance = palloc0(sizeof(Instance));
	instance->key = key_copy(rule_key(meter->rule), &holder->instance);
	key_map_put(meter->instances, instance->key, instance);
	MemoryContextSwitchTo(caller);
	return instance;
}

static const KeyTimeline *
timeline_of(Meter *meter, const Holder *holder, bool with_capacity)
{
	Instance *instance = instance_of(meter, holder);
	KeyTimeline **kt = &(with_capacity ? instance->capacity : instance->devices)[holder->vantage];
	MemoryContext caller = MemoryContextSwitchTo(meter->context);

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

static Resources
gpu_amounts(Amount gpu, Amount gpu_mem)
{
	ResourcesBuilder amounts = {.alloc = &pg_allocator};

	add_positive(&amounts, "gpu", gpu);
	add_positive(&amounts, "gpu_mem", gpu_mem);
	return resources_finish(&amounts);
}

static int
count_of_models(const Gpus *gpus, const Models *models)
{
	int count = 0;

	for (int i = 0; i < gpus->count; i++)
		count += gpu_model_rank(&gpus->items[i], models) >= 0;
	return count;
}

/* Where it is not known which GPUs it has, they may all be of the models. */
static Resources
measure(Meter *meter, const Holder *holder, const Models *models)
{
	KeyTimeline alone = key_timeline_copy(timeline_of(meter, holder, false));
	const Gpus *gpus = &devices_of(&alone)->gpus;
	int place = alone.timeline.entry_count;
	Resources taken = holder->demand;
	const Entry *entry;
	GpuAmounts of_models;

	meter->depends_on_clock |=
		holder->exclusive ? alone.timeline.failures != NULL : gpus->count > 0 && pins_gpu_count(holder->pins) == 0;
	if (models != NULL && count_of_models(gpus, models) == 0)
		return NO_RESOURCES;
	timeline_add(&alone.timeline, ROLE_LOAD, ROW_COMMITTED, holder->span);
	add_holdings(&alone, holder->demand, holder->exclusive, holder->pins);
	key_timeline_finish_loads(&alone);
	entry = &alone.timeline.entries[place];
	if (!devices_of(&alone)->lacks_gpus)
		taken = resources_sum(&pg_allocator,
							  taken,
							  gpu_amounts(entry_gpu_beyond_share(&alone.timeline, entry),
										  entry_amount(&alone.timeline, entry, DIMENSION_UNASKED_GPU_MEM, 0)));
	if (models == NULL)
		return taken;
	if (!holder->exclusive && (count_of_models(gpus, models) == gpus->count || pins_gpu_count(holder->pins) == 0))
		return gpu_amounts(resources_amount(taken, "gpu"), resources_amount(taken, "gpu_mem"));
	of_models = entry_on_models(&alone.timeline, entry, gpus, models);
	return gpu_amounts(of_models.gpu, of_models.memory);
}

static Resources
copy_of(Resources resources)
{
	return resources.size == 0
			   ? NO_RESOURCES
			   : (Resources){memcpy(palloc(resources.size), resources.bytes, resources.size), resources.size};
}

/* One without pins is given GPUs only if it is still to come, so its window matters too. */
static Resources
measure_once(Meter *meter, const Holder *holder, const Models *models)
{
	Instance *instance = instance_of(meter, holder);
	MemoryContext caller;
	Measured *measured;
	Resources taken;

	foreach_ptr (const Measured, known, instance->measured)
		if (resources_are_same(known->holder.pins, holder->pins) &&
			resources_are_same(known->holder.demand, holder->demand) && known->models == models &&
			known->holder.exclusive == holder->exclusive && known->holder.vantage == holder->vantage)
			return known->taken;
	taken = measure(meter, holder, models);
	if (list_length(instance->measured) == MAX_MEASURED ||
		(pins_gpu_count(holder->pins) == 0 && devices_of(timeline_of(meter, holder, false))->gpus.count > 0))
		return taken;
	caller = MemoryContextSwitchTo(meter->context);
	measured = palloc(sizeof(Measured));
	*measured = (Measured){*holder, models, copy_of(taken)};
	measured->holder.demand = copy_of(holder->demand);
	measured->holder.pins = copy_of(holder->pins);
	instance->measured = lappend(instance->measured, measured);
	MemoryContextSwitchTo(caller);
	return taken;
}

Resources
takings_on_gpus(Meter *meter, const Holder *holder)
{
	return measure_once(meter, holder, NULL);
}

Resources
takings_of_models(Meter *meter, const Holder *holder, const Models *models)
{
	return measure_once(meter, holder, models);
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
