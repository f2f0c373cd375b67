/*
 * assign_devices.c
 *	  Completing a booking as it is written: its demand, GPUs and CPUs.
 *
 * The choice counts everything in flight.  Where only devices that others are
 * taking would do, we wait here rather than in the guard: the row is not yet
 * published, so nobody can be waiting for it, and we can still choose again.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "guard/booking/assign_state.h"
#include "guard/booking/booking.h"
#include "guard/change/locks.h"
#include "placement/cpu_pick.h"
#include "placement/fit.h"
#include "tables/builtin/acl.h"
#include "tables/builtin/keepers.h"
#include "util/pg_allocator.h"

static int64 last_id;
static Completion last_completion;
static const List *planned_ids;
static const List *planned_models;

bool
recall_completion(int64 id, Completion *completion)
{
	*completion = last_completion;
	return id == last_id;
}

void
trust_planned_pins(const List *ids)
{
	planned_ids = ids;
}

static bool
has_planned_pins(const Booking *booking)
{
	for (int i = 0; i < list_length(planned_ids); i++)
		if (*(const int64 *) list_nth(planned_ids, i) == booking->id)
			return true;
	return false;
}

void
keep_to_planned_models(const List *planned)
{
	planned_models = planned;
}

static void
narrow_models(Booking *booking)
{
	foreach_ptr (const PlannedModels, planned, planned_models)
		if (planned->id == booking->id)
			booking->models = planned->models;
}

static DeviceRank
rank_pins(const Choice *choice, Resources pins)
{
	const Gpus *gpus = &devices_of(choice->kt)->gpus;
	GpuPick *picks = palloc(gpus->count * sizeof(GpuPick));
	int count = 0;

	for (int i = 0; i < gpus->count; i++)
		if (gpu_is_kept(&gpus->items[i], &(GpuRequest){.keep = pins}))
			picks[count++].ordinal = gpus->items[i].ordinal;
	return rank_devices(choice->kt,
						picks,
						count,
						&choice->booking->models,
						choice->booking->demand,
						pins_select(&pg_allocator, pins, false));
}

/* The rank may be NULL. */
static bool
choose_in(const Headroom *room, DeviceRank *rank, void *state)
{
	Choice *choice = state;
	Resources gpus;
	Resources cpus;
	bool found;

	choice->objection = (Objection){0};
	if (lacks_model(choice->booking->exclusive, &choice->booking->models, choice->kt) && !choice->begun)
		choice->objection = (Objection){"The instance has no healthy card of a model that it asks for.",
										"Choose another instance, or change \"models\"."};
	found = assign_gpus(choice, room, &gpus);
	found &= assign_cpus(choice, room, gpus, &cpus);
	choice->booking->pins = resources_sum(&pg_allocator, gpus, cpus);
	if (rank != NULL)
		*rank = rank_pins(choice, choice->booking->pins);
	return found;
}

/* Does it take no device that it did not have?  Then it is as aligned as it was, and is left alone. */
static bool
has_only_its_own(const Choice *choice)
{
	Resources pins = choice->booking->pins;

	return choice->stays && pins_stay(choice->old->pins, pins) &&
		   pins_gpu_count(pins) <= pins_gpu_count(choice->gpu_pins) &&
		   pins_common_cpus(pins, pins) <= pins_common_cpus(choice->cpu_pins, choice->cpu_pins);
}

static bool
choose_devices(Choice *choice, const Headroom *room)
{
	bool found = choose_in(room, NULL, choice);

	if (!found || !inherits_cpus(choice) || has_only_its_own(choice) ||
		choose_aligned(
			choice->kt, room, cpu_policy_parse(choice->request.policy).numa == NUMA_SINGLE_NODE, choose_in, choice))
		return found;
	choice->objection = (Objection){
		"It was booked with the CPU policy \"single-numa-node\", and no node has both its cards and its cores free.",
		"Choose another window or instance, or set \"pins\" as well."};
	return false;
}

static Xid
capacity_xid(const Timeline *timeline)
{
	for (int i = 0; i < timeline->entry_count; i++)
		if (timeline->entries[i].role == ROLE_SUPPLY && timeline->entries[i].xid != NO_XID)
			return timeline->entries[i].xid;
	return NO_XID;
}

/* A booking that is spread over more GPUs than it need be stays so. */
static Demand
make_demand(const Choice *choice)
{
	const Booking *booking = choice->booking;
	int gpus = choice->old != NULL && same_amount(choice, "gpu") ? pins_gpu_count(choice->gpu_pins) : 0;

	/* The booking lost its pins while it was cancelled or lapsed, so its request says how many GPUs it had. */
	if (choice->old != NULL && same_amount(choice, "gpu") && choice->gpu_pins.size == 0)
		gpus = choice->request.gpus;
	return demand_create(choice->kt->timeline.dimensions, booking->demand, booking->exclusive, booking->models, gpus);
}

/* Returns a transaction to wait for before choosing again, if the choice hangs on one. */
static Xid
choose_once(Choice *choice)
{
	Timeline *timeline = &choice->kt->timeline;
	Booking *booking = choice->booking;
	Headroom worst;
	Headroom best;
	int contested;

	if (choice->kt->blocking_xid != NO_XID)
		return choice->kt->blocking_xid;
	if (!booking->has_demand)
	{
		if (capacity_xid(timeline) != NO_XID)
			return capacity_xid(timeline);
		booking->demand = whole_demand(choice->kt, booking->span, ASSUME_SETTLED);
	}
	choice->demand = make_demand(choice);
	worst = headroom_during(timeline, booking->span, ASSUME_WORST);
	if (choose_devices(choice, &worst))
		return NO_XID;

	best = headroom_during(timeline, booking->span, ASSUME_BEST);
	if (!choose_devices(choice, &best) || demand_shortfall(&choice->demand, &best) != NO_DIMENSION)
		return NO_XID;
	contested = pins_shortfall(booking->pins, timeline->dimensions, &worst);
	return contested == NO_DIMENSION ? NO_XID : timeline_xid(timeline, booking->span, contested);
}

static void
begin_view(Choice *choice)
{
	choice->view = view_begin_in_flight();
	choice->view.pins = inherits_cpus(choice) ? PINS_ALL : PINS_OF_GPUS;
	if (choice->old_tid != NULL)
	{
		choice->view.ignored_relid = choice->rule->loads->relid;
		choice->view.ignored_tid = *choice->old_tid;
	}
}

/* Bookings are read only if there is something to choose. */
static Xid
read_and_choose(Choice *choice)
{
	Booking *booking = choice->booking;
	Xid xid = NO_XID;

	begin_view(choice);
	choice->kt = key_timeline_create(choice->rule, &choice->view, NULL, &booking->instance);
	key_timeline_read_timeless(choice->kt);
	if (choice->kt->blocking_xid != NO_XID)
		xid = choice->kt->blocking_xid;
	else if (booking->has_demand && brings_gpus(choice))
	{
		booking->pins = resources_sum(&pg_allocator, accept_brought_gpus(choice), choice->cpu_pins);

		/* A chooser may have picked these GPUs, and not yet published. */
		turn_take(gate_for(choice->rule->loads, &booking->instance));
	}
	else if (!booking->has_demand || devices_of(choice->kt)->gpus.count > 0 || booking->models.count > 0 ||
			 (choice->old != NULL && booking->pins.size > 0) || inherits_cpus(choice))
	{
		view_end(&choice->view);
		turn_take(gate_for(choice->rule->loads, &booking->instance));
		begin_view(choice);
		key_timeline_read_span(choice->kt, booking->span);
		xid = choose_once(choice);
	}
	view_end(&choice->view);
	return xid;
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
		return booking->follows_rename;

	/* Any update is a chance to pin one that has no GPUs yet. */
	return choice->begun || !asks_for_gpus(booking) || pins_gpu_count(booking->pins) > 0;
}

static bool
concerns_devices(const Choice *choice)
{
	const Booking *booking = choice->booking;

	return asks_for_gpus(booking) || inherits_cpus(choice) || (booking->exclusive && booking->models.count > 0) ||
		   (choice->old != NULL ? booking->pins.size > 0 : pins_gpu_count(booking->pins) > 0);
}

static Choice
begin_choice(const Builtin *builtin, Booking *booking, const Booking *old, Instant now)
{
	Choice choice = {.rule = &builtin->instances, .booking = booking, .request.labels.isnull = true};

	if (old != NULL)
		choice.request = stored_request_read(booking->request);
	if (old != NULL && resources_equal(booking->pins, old->pins) &&
		!(has_planned_pins(booking) && !key_equal(rule_key(choice.rule), &booking->instance, &old->instance)))
	{
		choice.old = old;
		choice.stays = key_equal(rule_key(choice.rule), &booking->instance, &old->instance);
		choice.begun = choice.stays && old->expiry > now && old->span.start <= now && booking->span.start <= now;
	}
	if (booking->pins.size > 0)
	{
		choice.gpu_pins = pins_select(&pg_allocator, booking->pins, true);
		choice.cpu_pins = pins_select(&pg_allocator, booking->pins, false);
	}
	return choice;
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
 * Two inserts with one request key collide in the unique index, on their first member.  If we were held up there,
 * we would keep the instance's turn while our choice went stale.  So we wait for such a duplicate before we
 * choose.
 */
static void
choose_until_settled(const Builtin *builtin, Choice *choice, bool is_insert)
{
	const Booking *booking = choice->booking;
	Xid xid;

	while ((is_insert && booking->member <= 1 &&
			(xid = request_key_use(builtin, booking->owner, booking->request_key).xid) != NO_XID) ||
		   (xid = read_and_choose(choice)) != NO_XID)
		wait_for_xid(xid);
}

/* Returns whether it changed the booking. */
static bool
give_devices(const Builtin *builtin, Choice *choice, const Booking *old, Instant now)
{
	Booking *booking = choice->booking;
	bool arrives = old == NULL || !key_equal(rule_key(choice->rule), &booking->instance, &old->instance);

	if (has_nothing_to_choose(choice, now))
		return false;

	/* A cancelled or lapsed booking holds nothing.  Its devices are chosen if it becomes live again. */
	if (booking->has_demand && booking->expiry <= now)
	{
		if (choice->old != NULL)
			booking->pins = NO_RESOURCES;
		return choice->old != NULL;
	}
	narrow_models(booking);
	choose_until_settled(builtin, choice, old == NULL);

	/* Nobody sees the choice until the row is written, so it would go stale while we waited for the instance. */
	while (arrives && !instance_lock_name(booking->instance, LockWaitSkip))
	{
		turn_end();
		(void) instance_lock_name(booking->instance, LockWaitBlock);
		choose_until_settled(builtin, choice, old == NULL);
	}
	return true;
}

bool
complete_booking(const Builtin *builtin, Booking *booking, const Booking *old, const ItemPointerData *old_tid)
{
	Instant now = GetCurrentTimestamp();
	Choice choice = begin_choice(builtin, booking, old, now);
	bool changed;

	choice.old_tid = old_tid;
	last_id = booking->id;
	last_completion = (Completion){choice.old != NULL || booking->pins.size == 0, !booking->has_demand};
	if (old == NULL && booking->has_demand && history_is_written_back(booking->span))
		return false;
	if (!choice.stays || booking_grows(booking, old, now))
		require_bookable(choice.rule, booking->instance);
	changed = give_devices(builtin, &choice, old, now);

	/* This comes last since it may lock the instance, which a transaction that the chooser waits for may yet change. */
	if (!instance_suits(&choice, old, now, NULL) || choice.objection.detail != NULL)
		refuse_choice(&choice);
	return changed;
}

bool
complete_booking_unwritten(const Builtin *builtin, Booking *booking, const Booking *old, const ReadView *view)
{
	Choice choice = begin_choice(builtin, booking, old, view->clock);
	Headroom room;

	if (!instance_suits(&choice, old, view->clock, view))
		return false;
	if (has_nothing_to_choose(&choice, view->clock))
		return true;
	choice.view = *view;
	choice.view.pins = inherits_cpus(&choice) ? PINS_ALL : PINS_OF_GPUS;
	choice.kt = key_timeline_read(choice.rule, &choice.view, NULL, &booking->instance, booking->span);
	if (!booking->has_demand)
		booking->demand = whole_demand(choice.kt, booking->span, ASSUME_SETTLED);
	choice.demand = make_demand(&choice);
	room = headroom_during(&choice.kt->timeline, booking->span, ASSUME_SETTLED);
	(void) choose_devices(&choice, &room);
	return choice.objection.detail == NULL;
}
