/*
 * move.c
 *	  A booking that is looking for a place, and where its request and its group let it go.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "algo/gpu/repin.h"
#include "placement/move.h"
#include "placement/strategy.h"
#include "util/pg_allocator.h"

#define NO_CELL ((NullableDatum){.isnull = true})

bool
is_same_instance(Datum one, Datum other)
{
	return key_equal(rule_key(&builtin_rules()->instances), &one, &other);
}

/* The names are those of the present place, since a request's may be out of date. */
static FleetFilter
allowed_places(const Booking *booking, const StoredRequest *request, Leeway leeway)
{
	FleetFilter here = {{booking->instance, false}, NO_CELL, NO_CELL, false, 0};
	FleetFilter filter = {NO_CELL, NO_CELL, request->labels, true, request->ties.same};

	if (leeway == LEEWAY_DEVICES || (leeway == LEEWAY_REQUEST && request->keeps_instance))
		return here;
	if (request->keeps_cluster)
	{
		Fleet fleet = fleet_select(&here);

		filter.cluster = fleet.count > 0 ? fleet.clusters[0] : NO_CELL;
	}
	return filter;
}

/* Those of the GPUs that it has, or else those that it asks for. */
static Models
present_models(const Booking *booking)
{
	ReadView view = view_begin_committed();
	KeyTimeline *kt = key_timeline_create(&builtin_rules()->instances, &view, NULL, &booking->instance);
	Models models = {.alloc = &pg_allocator};
	const Gpus *gpus;

	view.pins = PINS_OF_GPUS;
	key_timeline_read_timeless(kt);
	view_end(&view);
	gpus = &devices_of(kt)->gpus;
	models.names = palloc(gpus->count * sizeof(char *));
	for (const Gpu *gpu = gpus->items; gpu < gpus->items + gpus->count; gpu++)
		if (gpu_is_kept(gpu, &(GpuRequest){.keep = booking->pins}) && gpu_model_rank(gpu, &booking->models) >= 0 &&
			(models.count == 0 || gpu_model_rank(gpu, &models) < 0))
			models.names[models.count++] = gpu->model;
	return models.count > 0 ? models : booking->models;
}

static const GroupMember *
find_member(const BookingGroup *group, int64 id)
{
	foreach_ptr (const GroupMember, member, group->members)
		if (member->row.id == id)
			return member;
	return NULL;
}

static const BookingGroup *
group_of(int64 id, Ties ties, List **groups)
{
	BookingGroup *group;

	foreach_ptr (const BookingGroup, known, *groups)
		if (find_member(known, id) != NULL)
			return known;
	group = palloc(sizeof(BookingGroup));
	*group = (BookingGroup){ties, group_members_of(id)};
	*groups = lappend(*groups, group);
	return group;
}

/* This is read while another booking is being placed, which a name that means nothing must not fail. */
static const InstanceStrategy *
strategy_or_default(const char *name)
{
	for (const InstanceStrategy *strategy = instance_strategies; name != NULL && strategy->name != NULL; strategy++)
		if (strcmp(strategy->name, name) == 0)
			return strategy;
	return instance_strategies;
}

Move *
move_of_booking(const Booking *booking, Leeway leeway, List **groups)
{
	StoredRequest stored = stored_request_read(booking->request);
	Request *request = palloc(sizeof(Request));
	Move *move = palloc(sizeof(Move));
	int gpus = pins_gpu_count(booking->pins);

	*request = (Request){.spec = {.demand = booking->demand,
								  .exclusive = booking->exclusive,
								  .models = stored.keeps_model && gpus > 0 ? present_models(booking) : booking->models,
								  .gpus = gpus,
								  .pin_cpus = pins_total(booking->pins, PIN_CPU) > 0,
								  .policy = stored.policy,
								  .obeys_gpu_strategy = true,
								  .gpu_strategy = stored.gpu_strategy,
								  .affinity = stored.affinity},
						 .replicas = 1,
						 .strategy = strategy_or_default(stored.strategy),
						 .filter = allowed_places(booking, &stored, leeway)};
	*move = (Move){.booking = *booking, .request = request};
	if (ties_bind(&stored.ties) && request->filter.instance.isnull)
		move->group = group_of(booking->id, stored.ties, groups);
	return move;
}

Move *
moves_find(const List *moves, int64 id)
{
	foreach_ptr (Move, move, moves)
		if (!move->is_new && move->booking.id == id)
			return move;
	return NULL;
}

/* One that cannot leave its instance is there even while it is homeless. */
static Datum
instance_of(const Move *move)
{
	if (move->fate != FATE_HOMELESS)
		return move->instance;
	return move->is_new || move->request->filter.instance.isnull ? (Datum) 0 : move->request->filter.instance.value;
}

/* The instances of the other members, as pointers to text. */
static List *
others_of(const Move *move, const List *moves)
{
	List *instances = NIL;

	foreach_ptr (const GroupMember, member, move->group->members)
		if (moves_find(moves, member->row.id) == NULL)
			instances = lappend(instances, DatumGetPointer(member->instance));
	foreach_ptr (const Move, other, moves)
		if (other != move && instance_of(other) != (Datum) 0 &&
			(other->is_new ? other->group == move->group : find_member(move->group, other->booking.id) != NULL))
			instances = lappend(instances, DatumGetPointer(instance_of(other)));
	return instances;
}

/* What those that share a place with the instance have in common, or 0. */
static Datum
set_of(const Ties *ties, Datum instance)
{
	Fleet all;

	if (ties->together)
		return instance;
	all = fleet_select(&(FleetFilter){NO_CELL, NO_CELL, NO_CELL, false, ties->same});
	for (int i = 0; i < all.count; i++)
		if (is_same_instance(all.names[i], instance))
			return all.sets[i];
	return (Datum) 0;
}

Fleet
move_fleet(const Move *move, const List *moves, Datum anchor)
{
	Fleet fleet = fleet_select(&move->request->filter);
	const Ties *ties = move->group == NULL ? NULL : &move->group->ties;
	List *others;
	Datum set;
	int kept = 0;

	if (ties == NULL || (!ties->together && fleet.sets == NULL))
		return fleet;
	others = others_of(move, moves);
	if (others == NIL && anchor == (Datum) 0)
		return fleet;
	set = set_of(ties, others != NIL ? PointerGetDatum(linitial(others)) : anchor);
	for (int i = 0; set != (Datum) 0 && i < fleet.count; i++)
	{
		if (!is_same_instance(ties->together ? fleet.names[i] : fleet.sets[i], set))
			continue;
		fleet.names[kept] = fleet.names[i];
		fleet.clusters[kept] = fleet.clusters[i];
		if (fleet.sets != NULL)
			fleet.sets[kept] = set;
		kept++;
	}
	fleet.count = kept;
	return fleet;
}

const Candidates *
move_candidates(const Move *move, const List *moves, const Candidates *candidates)
{
	KeyMap *taken;
	Candidates *others;

	if (move->group == NULL || !move->group->ties.apart)
		return candidates;
	taken = key_map_create(rule_key(&candidates->fit.builtin->instances), 8);
	foreach_ptr (text, instance, others_of(move, moves))
	{
		Datum *key = palloc(sizeof(Datum));

		*key = PointerGetDatum(instance);
		key_map_put(taken, key, key);
	}
	others = candidates_empty(candidates, candidates->count);
	for (int i = 0; i < candidates->count; i++)
		if (key_map_find(taken, candidates->items[i].kt->key) == NULL)
			others->items[others->count++] = candidates->items[i];
	return others;
}

static bool
is_capped(const Timeline *quotas, const Quantity *quantity)
{
	int dimension = dimensions_intern(quotas->dimensions, CLASS_AMOUNT, quantity->name, quantity->length);

	for (const Entry *entry = quotas->entries; entry < quotas->entries + quotas->entry_count; entry++)
		if (entry->role == ROLE_CLOSED_LIMIT || entry_amount(quotas, entry, dimension, -1) >= 0)
			return true;
	return false;
}

static Resources
takings_beyond_present(const Booking *booking, const Assignment *assignment, const ReadView *view)
{
	Meter *meter = meter_create(&builtin_rules()->instances, view);
	Holder holder = {booking->instance, booking->span, booking->demand, booking->pins, booking->exclusive, VANTAGE_NOW};
	Takings before = {0};
	Takings after = {0};

	takings_add(&before, meter, &holder);
	holder.instance = assignment->candidate->kt->key[0];
	holder.pins = assignment->pins;
	takings_add(&after, meter, &holder);
	return resources_excess(&pg_allocator, takings_at_peak(&after), takings_at_peak(&before));
}

bool
move_costs_no_more(const Move *move, const Candidates *candidates, const Assignments *assignments)
{
	const Booking *booking = &move->booking;
	KeyTimeline *quotas = key_timeline_create(&builtin_rules()->quotas, candidates->fit.view, NULL, &booking->owner);
	ResourcesReader more;
	Quantity quantity;

	key_timeline_read_bounds(quotas, booking->span);
	if (quotas->timeline.entry_count == 0)
		return true;
	more = resources_reader(takings_beyond_present(booking, assignments->items, candidates->fit.view));
	while (resources_next(&more, &quantity))
		if (quantity.amount > 0 && is_capped(&quotas->timeline, &quantity))
			return false;
	return true;
}

void
move_settle(Move *move, const Assignments *assignments)
{
	move->fate = FATE_PLACED;
	move->instance = datumCopy(assignments->items->candidate->kt->key[0], false, -1);
	move->demand = move->pins = NO_RESOURCES;
	for (int i = 0; i < assignments->count; i++)
	{
		move->demand = resources_sum(&pg_allocator, move->demand, assignments->items[i].demand);
		move->pins = resources_sum(&pg_allocator, move->pins, assignments->items[i].pins);
	}
}
