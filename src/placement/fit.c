/*
 * fit.c
 *	  Whether, and on which devices, a booking would fit an instance.
 */
#include "postgres.h"

#include "algo/gpu/repin.h"
#include "placement/cpu_pick.h"
#include "placement/fit.h"
#include "placement/gpu_pick.h"
#include "util/pg_allocator.h"

FitCheck
fit_begin(ReadView *view, const BookingSpec *spec)
{
	FitCheck fit = {.builtin = builtin_rules(),
					.view = view,
					.dimensions = dimensions_create(&pg_allocator),
					.spec = *spec,
					.effort = palloc(sizeof(Effort))};

	*fit.effort = (Effort){MAX_SEARCH_STEPS, false};
	fit.demand = demand_create(fit.dimensions, spec->demand, spec->exclusive, spec->models, spec->gpus);
	fit.demand.gpus.affinity = spec->affinity;
	if (spec->pin_cpus)
		view->pins = PINS_ALL;
	else if (spec->exclusive || fit.demand.gpus.count > 0 || fit.demand.gpu_status != GPUS_OK)
		view->pins = Max(view->pins, PINS_OF_GPUS);
	return fit;
}

KeyTimeline *
fit_read(const FitCheck *fit, Datum instance, Span span)
{
	const Rule *rule = &fit->builtin->instances;

	return key_timeline_read(rule, fit->view, fit->dimensions, key_copy(rule_key(rule), &instance), span);
}

void
report_gpu_status(const Demand *demand)
{
	char gpu[AMOUNT_TEXT_SIZE];

	amount_format(resources_amount(demand->amounts, "gpu"), gpu);
	if (demand->gpu_status == GPUS_NOT_WHOLE)
		ereport(
			ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("gpu=%s is neither a share of one card nor a number of whole cards", gpu),
			errhint("Ask for less than 1 or for a whole number, or call resched.book() with \"cards\" to spread it."));
	if (demand->gpu_status == GPUS_UNEVEN)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("gpu=%s does not spread evenly over that many cards", gpu),
				errhint("Each card must get the same share, and at most 1."));
	if (demand->gpu_status == GPUS_TOO_MANY)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a booking cannot have more than %d cards", MAX_GPUS_ASKED),
				errhint("gpu counts cards; memory goes in gpu_mem."));
}

bool
needs_gpus(const Demand *demand, const KeyTimeline *kt)
{
	if (!demand_needs_gpus(demand, &devices_of(kt)->gpus))
		return false;
	if (demand->gpu_status != GPUS_OK)
		report_gpu_status(demand);
	return true;
}

bool
lacks_model(bool exclusive, const Models *models, const KeyTimeline *kt)
{
	return exclusive && models->count > 0 && !gpus_have_model(&devices_of(kt)->gpus, models);
}

static Amount
healthy_gpus(const Gpus *gpus, const Headroom *room)
{
	Amount count = 0;

	for (int i = 0; i < gpus->count; i++)
		if (room->extremes[gpus->items[i].share_dimension].capacity >= AMOUNT_ONE)
			count += AMOUNT_ONE;
	return count;
}

Resources
whole_demand(const KeyTimeline *kt, Span span, Assumption assume)
{
	Headroom room = headroom_during(&kt->timeline, span, assume);
	Amount *gpu = &room.extremes[DIMENSION_GPU].capacity;

	if (devices_of(kt)->gpus.count > 0)
		*gpu = amount_min(*gpu - *gpu % AMOUNT_ONE, healthy_gpus(&devices_of(kt)->gpus, &room));
	return headroom_resources(&room, HEADROOM_CAPACITY, timeline_named(&kt->timeline, ROLE_SUPPLY, span));
}

static bool
place_gpus(const BookingSpec *spec, KeyTimeline *kt, const Headroom *room, const GpuRequest *request,
		   Assignment *assignment)
{
	GpuPick *picks = NULL;

	gpus_measure(&devices_of(kt)->gpus, room);

	/* An INSERT prefers the strategy's GPUs too, and what an owner is charged depends on which they are. */
	if (spec->obeys_gpu_strategy || spec->owner != (Datum) 0)
		picks = choose_gpus_by_strategy(kt, request, spec->gpu_strategy);
	if (picks == NULL && !spec->obeys_gpu_strategy)
		picks = gpus_choose(&pg_allocator, &devices_of(kt)->gpus, request);
	if (picks == NULL)
		return false;
	assignment->picks = picks;
	assignment->pick_count = request->count;
	assignment->pins = gpus_pins(&pg_allocator, picks, request->count);
	return true;
}

/* What place_devices() is asked. */
typedef struct Placing
{
	const BookingSpec *spec;
	KeyTimeline *kt;
	const GpuRequest *gpus; /* or NULL */
	Assignment *assignment;
} Placing;

static bool
place_devices(const Headroom *room, DeviceRank *rank, void *state)
{
	const Placing *placing = state;
	const BookingSpec *spec = placing->spec;
	Assignment *assignment = placing->assignment;
	Resources cpus = NO_RESOURCES;

	if (placing->gpus != NULL && !place_gpus(spec, placing->kt, room, placing->gpus, assignment))
		return false;
	if (spec->pin_cpus)
	{
		if (!pick_cpus(
				placing->kt, room, &(CpuSpec){assignment->demand, spec->keep, assignment->pins, spec->policy}, &cpus))
			return false;
		assignment->pins = resources_sum(&pg_allocator, assignment->pins, cpus);
	}
	*rank = assignment->rank =
		rank_devices(placing->kt, assignment->picks, assignment->pick_count, &spec->models, assignment->demand, cpus);
	return true;
}

static bool
place_anyhow(const FitCheck *fit, KeyTimeline *kt, Span span, const Headroom *room, Assignment *assignment)
{
	const BookingSpec *spec = &fit->spec;
	Demand demand = spec->whole
						? demand_create(fit->dimensions, whole_demand(kt, span, room->assume), true, spec->models, 0)
						: fit->demand;
	Placing placing = {spec, kt, needs_gpus(&demand, kt) ? &demand.gpus : NULL, assignment};

	*assignment = (Assignment){.demand = demand.amounts, .room = *room};
	demand.gpus.affinity = spec->affinity;
	demand.gpus.keep = spec->keep;
	demand.gpus.must_keep = spec->keep.size > 0;
	if (demand_shortfall(&demand, room) != NO_DIMENSION || lacks_model(spec->exclusive, &spec->models, kt))
		return false;
	if (spec->keep.size > 0)
		return place_devices(room, &assignment->rank, &placing) && pins_stay(spec->keep, assignment->pins);
	if (!spec->pin_cpus || placing.gpus == NULL)
		return place_devices(room, &assignment->rank, &placing);
	return choose_aligned(kt, room, cpu_policy_parse(spec->policy).numa == NUMA_SINGLE_NODE, place_devices, &placing);
}

/* Returns whether there was any to hide. */
static bool
hide_gpus(const Gpus *gpus, const Models *models, Headroom *room)
{
	bool hid = false;

	for (const Gpu *gpu = gpus->items; models->count > 0 && gpu < gpus->items + gpus->count; gpu++)
	{
		if (gpu_model_rank(gpu, models) < 0)
			continue;
		hid |= headroom_free(room, gpu->share_dimension) > 0 || headroom_free(room, gpu->memory_dimension) > 0;
		room->extremes[gpu->share_dimension].free = 0;
		if (gpu->memory_dimension != NO_DIMENSION)
			room->extremes[gpu->memory_dimension].free = 0;
	}
	return hid;
}

bool
fit_place_in(const FitCheck *fit, KeyTimeline *kt, Span span, const Headroom *room, Assignment *assignment)
{
	Headroom shown = fit->quotas == NULL ? *room : headroom_copy(room);

	while (place_anyhow(fit, kt, span, &shown, assignment))
	{
		const Models *exceeded = fit->quotas == NULL ? NULL : fit->exceeds(fit, kt->key[0], assignment);

		if (exceeded == NULL)
			return true;
		if (!hide_gpus(&devices_of(kt)->gpus, exceeded, &shown))
			break;
	}
	return false;
}

bool
fit_place(const FitCheck *fit, KeyTimeline *kt, Span span, Assumption assume, Assignment *assignment)
{
	Headroom room = headroom_during(&kt->timeline, span, assume);

	return fit_place_in(fit, kt, span, &room, assignment);
}

DeviceRank
worst_rank(const Assignment *assigned, int count)
{
	DeviceRank worst = {0};

	for (int i = 0; i < count; i++)
		if (compare_device_ranks(assigned[i].rank, worst) > 0)
			worst = assigned[i].rank;
	return worst;
}

void
fit_take(const FitCheck *fit, const Assignment *assignment, Headroom *room)
{
	if (fit->spec.exclusive || !resources_is_zero(assignment->demand))
		room->extremes[DIMENSION_OCCUPANCY].free -= fit->spec.exclusive ? OCCUPANCY_WHOLE : OCCUPANCY_PART;
	headroom_take(room, fit->dimensions, CLASS_AMOUNT, assignment->demand);
	headroom_take(room, fit->dimensions, CLASS_PIN, assignment->pins);
}

/* How many copies could each have so many pieces of this size. */
static int
bound_by_cpus(const CpuDevices *cpus, const Headroom *room, Amount size, Amount each, int most)
{
	Amount pieces = 0;

	if (size == 0 || each == 0)
		return most;
	for (int i = 0; i < cpus->count; i++)
		pieces += amount_max(headroom_free(room, cpus->items[i].dimension), 0) / size;
	return (int) amount_min(most, pieces / each);
}

int
fit_bound(const FitCheck *fit, KeyTimeline *kt, const Headroom *room, int most)
{
	const Demand *demand = &fit->demand;
	Devices *devices = devices_of(kt);
	Amount cpu = fit->spec.pin_cpus ? resources_amount(demand->amounts, "cpu") : 0;

	for (int i = 0; i < demand->count; i++)
		most = (int) amount_min(
			most, amount_max(headroom_free(room, demand->holdings[i].dimension), 0) / demand->holdings[i].amount);
	most = bound_by_cpus(&devices->cpus, room, AMOUNT_ONE, cpu / AMOUNT_ONE, most);
	most = bound_by_cpus(&devices->cpus, room, cpu % AMOUNT_ONE, 1, most);
	if (!needs_gpus(demand, kt))
		return most;
	gpus_measure(&devices->gpus, room);
	return gpus_count_copies(&devices->gpus, &demand->gpus, most);
}
